"""A login's rights on SQL Server, Azure SQL and Fabric, whose catalogue hides what it may not read."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

from checks.findings import Unreadable
from copywatch.azure.entra import FABRIC_API_SETTING, SQL_SCOPE
from copywatch.azure.identity import identity
from copywatch.base.trials import Level, TrialResult, failed
from copywatch.config.connections import SqlServerConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.access import Access, TableTrial
from copywatch.engines.failures import Denied, NoSuchTable
from copywatch.engines.sql.table import Reader, Session
from copywatch.engines.sqlserver.address import Address
from copywatch.engines.sqlserver.dialect import SqlServerDialect
from copywatch.engines.sqlserver.drivers import driver_for

_DIALECT = SqlServerDialect()
_quote = _DIALECT.quote

_NO_ENTRY = re.compile(r"\((4060|916)\)")  # The login is good, but has no user in the database.
_LOGIN_FAILED = "(18456)"
_WRITES = """
SELECT HAS_PERMS_BY_NAME({name}, 'OBJECT', 'INSERT') + HAS_PERMS_BY_NAME({name}, 'OBJECT', 'UPDATE')
  + HAS_PERMS_BY_NAME({name}, 'OBJECT', 'DELETE')
"""
_FILTERS = """
SELECT COUNT(*) FROM sys.security_predicates AS f JOIN sys.security_policies AS p ON p.object_id = f.object_id
WHERE p.is_enabled = 1 AND f.predicate_type = 0 AND f.target_object_id = OBJECT_ID({name})
"""
# A plain reader may not see the policies, but does see how many rows are stored.
_STORED = "SELECT SUM([rows]) FROM sys.partitions WHERE index_id < 2 AND object_id = OBJECT_ID({name})"


class SqlServerAccess(Access):
    def __init__(self, name: str, config: SqlServerConnection) -> None:
        super().__init__(name)
        self._address, self._given = Address.of(config), config.connection_string is not None
        self._on_fabric = self._address.host.endswith(".fabric.microsoft.com")
        self._database = self._address.settings.get("database") or "the login's default"
        self._user, self._schema = "this login", "dbo"

    def signed_in(self, reader: Reader) -> str:
        self._session = cast(Session, reader)
        [(self._user, schema)] = self._session.fetch("SELECT USER_NAME(), SCHEMA_NAME()")
        self._schema = schema or "dbo"
        engine = "Fabric SQL" if self._on_fabric else "SQL Server"
        driver = driver_for(self._address).name
        return f"{engine} through {driver}, database {self._database}, as {self._user}."

    def shut_out(self, failure: Unreadable, targets: Sequence[TableTrial]) -> TrialResult:
        result = failed(self.subject, failure)
        with suppress(ImportError):  # Then the failure says so.
            result = replace(
                result, text=f"{result.text.rstrip('.')}. The driver is {driver_for(self._address).name}."
            )
        no_entry = _NO_ENTRY.search(failure.detail)
        if not no_entry and _LOGIN_FAILED not in failure.detail:
            return result
        if self._on_fabric:
            return replace(
                result, advice=f"{self._viewer()} `database` is the item's name. {FABRIC_API_SETTING}"
            )
        advice = f"Check the database's name, then run this in {self._database} as an administrator."
        if not self._given:
            who = identity(SQL_SCOPE)
            user = who.name or "<name of the identity>"
            create = f"CREATE USER {_quote(user)} FROM EXTERNAL PROVIDER;"
            advice = (
                f"Check the database's name, then run this in {self._database} as its Entra administrator."
            )
            advice += "" if who.name else f" Fill in the name of {who.described}."
        elif no_entry and (user := self._address.settings.get("uid", "")):
            create = f"CREATE USER {_quote(user)} FOR LOGIN {_quote(user)};"
        else:
            return replace(result, advice="Check the login, password and database in `connection_string`.")
        grants = (self._grant(ref, user) for target in targets for ref in target.tables("tsql"))
        return replace(result, advice=advice, statements=(create, *grants))

    def refused(self, failure: Unreadable, target: TableTrial) -> list[TrialResult]:
        if not isinstance(failure, Denied | NoSuchTable):
            return super().refused(failure, target)
        grants = tuple(self._grant(ref, self._user) for ref in target.tables("tsql"))
        text, advice = f"{self._user} lacks the right to read.", f"Run this in {self._database} as its owner."
        if isinstance(failure, NoSuchTable):
            text = f"Not found. The table is absent, or {self._user} has no right to it."
            hint = failure.advice.partition("? ")[0] + "? " if failure.advice.startswith("Did you") else ""
            advice = f"{hint}If the name is right, run this in {self._database} as its owner."
        if self._on_fabric:
            advice += " The Viewer role in the workspace also gives SELECT."
        return [TrialResult(Level.FAILED, self.subject, text, advice, grants)]

    def risks(self, target: TableTrial, has_rows: bool) -> list[TrialResult]:
        results = []
        # Fabric does not keep the number of stored rows exact.
        should_have_rows = not (target.where or target.ref.query or self._on_fabric)
        for ref in target.tables("tsql"):
            if self._holds(_WRITES, ref):
                results.append(self.can_write(self._user))
            if self._holds(_FILTERS, ref) or (
                should_have_rows and not has_rows and self._holds(_STORED, ref)
            ):
                fix = f"Have the policy's filter function admit USER_NAME() = {_DIALECT.string(self._user)}."
                results.append(self.hidden_rows(self._user, has_rows, fix))
        return results

    def _holds(self, query: str, ref: TableRef) -> bool:
        """Not every edition has these views, and a table that was read is no failure for that."""
        try:
            return bool(self._session.fetch(query.format(name=_DIALECT.string(self._relation(ref))))[0][0])
        except Unreadable as failure:
            if failure.connection:
                raise
            return False

    def _viewer(self) -> str:
        who = "the login of `connection_string`" if self._given else identity(SQL_SCOPE).described
        return f"Give {who} the Viewer role in the workspace, which is enough for SQL."

    def _grant(self, ref: TableRef, user: str) -> str:
        return f"GRANT SELECT ON OBJECT::{self._relation(ref)} TO {_quote(user)};"

    def _relation(self, ref: TableRef) -> str:
        return f"{_quote(ref.schema_name or self._schema)}.{_quote(str(ref.table))}"
