"""A MySQL login's rights. The catalogue hides the tables that it has none on."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import cast

from checks.findings import Unreadable
from copywatch.base.trials import Level, TrialResult, failed
from copywatch.config.connections import MySqlConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.access import Access, TableTrial
from copywatch.engines.failures import Denied, NoSuchTable
from copywatch.engines.mysql.script import MySqlScript
from copywatch.engines.mysql.url import parsed
from copywatch.engines.sql.table import Reader, Session

_SQL = MySqlScript()
_NAME = r"""(\*|`(?:[^`]|``)+`|"(?:[^"]|"")+")"""
_GRANT = re.compile(rf"GRANT (.+?) ON {_NAME}\.{_NAME} TO ")
_WRITES = re.compile(r"(^|, )(ALL PRIVILEGES|INSERT|UPDATE|DELETE|DROP|ALTER)(,| \(|$)")
_AS_ADMINISTRATOR = "Run this as an administrator. Names are as the config spells them."


class MySqlAccess(Access):
    def __init__(self, name: str, config: MySqlConnection) -> None:
        super().__init__(name)
        self._name, self._config = name, config

    def signed_in(self, reader: Reader) -> str:
        self._session = cast(Session, reader)
        [(self._login, self._database, version)] = self._session.fetch(
            "SELECT CURRENT_USER(), DATABASE(), VERSION()"
        )
        grants = (_GRANT.match(text) for (text,) in self._session.fetch("SHOW GRANTS"))
        self._writable = [(grant[2], grant[3]) for grant in grants if grant and _WRITES.search(grant[1])]
        encrypted = any(cipher for _, cipher in self._session.fetch("SHOW SESSION STATUS LIKE 'Ssl_cipher'"))
        product = f"{'MariaDB' if 'mariadb' in version.lower() else 'MySQL'} {version.partition('-')[0]}"
        database = f"database {self._database}" if self._database else "no default database"
        return f"{product}, {database}, as {self._login}, {'over' if encrypted else 'without'} TLS."

    def shut_out(self, failure: Unreadable, targets: Sequence[TableTrial]) -> TrialResult:
        result = failed(self.subject, failure)
        if failure.detail.startswith(("Error 1045", "Error 1130", "Error 1698")):
            advice = (
                "Check the login and password in `url`, and that the account may connect from this address."
            )
            return replace(result, advice=advice)
        if refusal := re.match(
            r"Error 1044: Access denied for user '(.*)'@'(.*?)' to database", failure.detail
        ):
            self._database = parsed(self._name, self._config.url.get_secret_value()).database
            refs = (ref for target in targets for ref in target.tables("mysql"))
            return replace(
                result, advice=_AS_ADMINISTRATOR, statements=self._grants(refs, f"{refusal[1]}@{refusal[2]}")
            )
        if "TLS" in failure.cause:
            return replace(result, advice="Check ssl-mode and ssl-ca in `url`.")
        return result

    def refused(self, failure: Unreadable, target: TableTrial) -> list[TrialResult]:
        if isinstance(failure, Denied | NoSuchTable) and (
            refs := list(filter(self._is_denied, target.tables("mysql")))
        ):
            text = f"{self._login} lacks the right to read."
            if isinstance(failure, NoSuchTable):
                text = f"{self._login} lacks the right to read it, or it does not exist."
            return [
                TrialResult(
                    Level.FAILED, self.subject, text, _AS_ADMINISTRATOR, self._grants(refs, self._login)
                )
            ]
        return super().refused(failure, target)

    def risks(self, target: TableTrial, has_rows: bool) -> list[TrialResult]:
        writes = any(
            _covers(database, ref.schema_name or self._database or "", wild=table == "*")
            and _covers(table, str(ref.table))
            for ref in target.tables("mysql")
            for database, table in self._writable
        )
        return [self.can_write(self._login)] * writes

    def _is_denied(self, ref: TableRef) -> bool:
        try:
            self._session.fetch(f"SELECT * FROM {_SQL.relation(ref)} LIMIT 0")
        except Unreadable as failure:
            if failure.connection:
                raise
            return isinstance(failure, Denied)
        return False

    def _grants(self, refs: Iterable[TableRef], login: str) -> tuple[str, ...]:
        account = "@".join(map(_SQL.name, login.rsplit("@", 1)))
        full = (ref.model_copy(update={"schema_name": ref.schema_name or self._database}) for ref in refs)
        return tuple(dict.fromkeys(f"GRANT SELECT ON {_SQL.relation(ref)} TO {account};" for ref in full))


def _covers(granted: str, name: str, wild: bool = False) -> bool:
    """A grant on a whole database names it by a LIKE pattern."""
    if granted == "*":
        return True
    parts = re.findall(r"\\.|.", granted[1:-1].replace(granted[0] * 2, granted[0]), re.DOTALL)
    wildcards = {"%": ".*", "_": "."} if wild else {}
    pattern = "".join(wildcards.get(part, re.escape(part[-1])) for part in parts)
    return bool(re.fullmatch(pattern, name, re.IGNORECASE))
