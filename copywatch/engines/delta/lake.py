"""Where a Delta connection's tables are, and how to sign in there."""

from pathlib import Path
from urllib.parse import quote

from checks.findings import Unreadable
from copywatch.azure.calls import access_token
from copywatch.azure.entra import STORAGE_SCOPE
from copywatch.base.redaction import redact
from copywatch.config.connections import DeltaConnection
from copywatch.config.jobs import TableRef
from copywatch.engines import failures
from copywatch.engines.sql.table import choose_table


class Lake:
    def __init__(self, name: str, config: DeltaConnection) -> None:
        self._name = name
        self._config = config
        self._known: list[tuple[str, str]] = []
        self.is_remote = "://" in config.path
        if not self.is_remote and not Path(config.path).is_dir():
            raise failures.unreachable(name, "", f"The folder {redact(config.path)} does not exist.")

    def locations(self, ref: TableRef) -> dict[str, tuple[str, str]]:
        """The URLs at which the table may be, likeliest first, and its schema and name there."""
        parts = [part for part in (ref.schema_name, ref.table) if part]
        if any(part in (".", "..") or "/" in part for part in parts):
            return {}
        if not self.is_remote:
            name = self._name_on_disk(ref, parts)
            return {Path(self._config.path, *name).resolve().as_uri(): name}
        # A lakehouse with schemas keeps a bare name under dbo, and Spark writes names in lower case.
        schemas = [ref.schema_name, *[""] * _is_in_dbo(ref)] if ref.schema_name else ["", "dbo"]
        names = [(schema, parts[-1]) for schema in schemas]
        names += [(schema.lower(), table.lower()) for schema, table in names]
        return {"/".join([self._config.path, *(quote(p, safe="") for p in n if p)]): n for n in names}

    def storage_options(self) -> dict[str, str]:
        options = {name: secret.get_secret_value() for name, secret in self._config.storage_options.items()}
        if options or not self.is_remote:
            return options
        try:
            token = access_token(STORAGE_SCOPE)
        except Unreadable as failure:
            raise Unreadable(failure.cause, failure.advice, connection=self._name) from None
        on_fabric = ".fabric.microsoft.com" in self._config.path.lower()
        return {"bearer_token": token, "use_fabric_endpoint": str(on_fabric).lower()}

    def _name_on_disk(self, ref: TableRef, parts: list[str]) -> tuple[str, str]:
        """Lists the lake only for a name that is not spelt as its folder, and then once."""
        root = Path(self._config.path)
        if root.joinpath(*parts, "_delta_log").is_dir():
            return ref.schema_name or "", parts[-1]
        if not self._known:
            self._known = [("", log.parent.name) for log in root.glob("*/_delta_log")]
            self._known += [(log.parent.parent.name, log.parent.name) for log in root.glob("*/*/_delta_log")]
        folded = {(schema.lower(), table.lower()) for schema, table in self._known}
        name = parts[-1].lower()
        if _is_in_dbo(ref) and ("dbo", name) not in folded and ("", name) in folded:
            ref = ref.model_copy(update={"schema_name": None})
        return choose_table(ref, self._known, ["", "dbo"])


def _is_in_dbo(ref: TableRef) -> bool:
    """A lakehouse without schemas shows its tables under dbo, but keeps them in no such folder."""
    return (ref.schema_name or "").lower() == "dbo"
