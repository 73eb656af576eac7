"""The `connections` section of a proposed config: one entry for each system, however many jobs use it."""

import re
import unicodedata
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from checks.definitions.model import System
from copywatch.engines.registry import ENGINES
from copywatch.exports.items import Exports
from copywatch.exports.nodes import FORMULA
from copywatch.exports.yaml_text import comment, indented, scalar

_GUID = re.compile(r"(?i)[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}")


@dataclass
class Connections:
    exports: Exports
    earlier: Mapping[str, str]  # The names that an earlier proposal gave, by identity.
    taken: Collection[str]
    lines: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)  # What to set each one to.
    behind_gateway: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # By identity.

    def name_of(self, system: System, job: str, side: str) -> str:
        """The connection's name in the config. It is declared on first use."""
        # Fabric items share connection ids, so the item decides. With neither id, nothing proves a match.
        place = system.item_id or f"{system.connection_id or f'{job} {side}'} {system.database or ''}"
        identity = f"{system.engine} {place}".strip()
        if identity not in self.names:
            self.names[identity] = self._declare(system, self.earlier.get(identity))
        return self.names[identity]

    def _declare(self, system: System, name: str | None) -> str:
        item_name = self.exports.item_names.get(system.item_id or "")
        title = item_name or _plain(system.database) or "".join(system.address[1:2]) or _plain(system.name)
        taken = {*self.names.values(), *self.earlier.values(), *self.taken}
        name = name or _unused(_slug(title or "") or _slug(system.kind), taken)
        reference = f"item {system.item_id}" if system.item_id else f"connection {system.connection_id}"
        known = f" (Fabric {reference})" if system.item_id or system.connection_id else ""
        what = " ".join(filter(None, (system.kind, title))) + known
        settings = self._settings(system, name, what, item_name)
        if system.behind_gateway:
            self.behind_gateway.append(name)
        self.lines += [*comment(what), f"{scalar(name)}:", *indented([f"type: {system.engine}", *settings])]
        return name

    def _settings(self, system: System, name: str, what: str, item_name: str | None) -> list[str]:
        def setting(key: str, known: str | None, wanted: str) -> str:
            if known:
                return f"{key}: {scalar(known)}"
            variable = f"{name}_{key}".upper()
            self.variables[variable] = f"{wanted} of {what}" + (
                f". {system.unlocated}" if system.unlocated else ""
            )
            return f'{key}: "${{{variable}}}"'

        # Git writes zeros for its own workspace, and then the item's id is not the real one either.
        certain = replace(
            system,
            name=item_name,
            server=_plain(system.server),
            database=_plain(system.database),
            workspace_id=_guid(system.workspace_id or self.exports.workspace_id),
            item_id=_guid(system.item_id),
        )
        return [setting(*blank) for blank in ENGINES[str(system.engine)].template(certain)]


def gateway_warning(name: str) -> str:
    return (
        f"Fabric reaches {name} through a gateway, which copywatch cannot use. Run copywatch in a "
        "network that reaches it, or remove it as its jobs' `source`."
    )


def _guid(text: str | None) -> str | None:
    return text if text and _GUID.fullmatch(text) else None


def _plain(text: str | None) -> str | None:
    """Not an expression, and not the id that some pipelines have in place of a name."""
    return None if not text or FORMULA.search(text) or _GUID.fullmatch(text) else text


def _slug(text: str) -> str:
    """Fit to begin an environment variable."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    slug = "_".join(re.findall(r"[a-z0-9]+", letters))[:40].rstrip("_")
    return f"db_{slug}" if slug[:1].isdigit() else slug


def _unused(name: str, taken: Container[str]) -> str:
    names = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(candidate for candidate in names if candidate not in taken)
