"""A PostgreSQL login's rights, from the catalogue, which every login may read."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, cast

from checks.findings import Unreadable
from copywatch.base.trials import Level, TrialResult, failed
from copywatch.config.connections import PostgresConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.access import Access, TableTrial
from copywatch.engines.failures import Denied, NoSuchTable
from copywatch.engines.postgres.dialect import PostgresDialect
from copywatch.engines.sql.table import Reader, Session, choose_table

_DIALECT = PostgresDialect()
_quote = _DIALECT.quote

_LOGIN = """
SELECT current_user::text, current_database()::text, current_setting('server_version'),
  current_setting('search_path')
"""
_POLICIES = """
EXISTS (SELECT FROM pg_policy p WHERE p.polrelid = c.oid AND p.polcmd IN ('r', '*')
  AND EXISTS (SELECT FROM unnest(p.polroles) r WHERE CASE r WHEN 0 THEN true ELSE pg_has_role(r, 'USAGE') END)
"""
_RIGHTS = f"""
SELECT n.nspname::text, c.relname::text, has_schema_privilege(n.oid, 'USAGE'),
  has_table_privilege(c.oid, 'SELECT'),
  has_table_privilege(c.oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(c.oid, 'INSERT, UPDATE'),
  row_security_active(c.oid),
  {_POLICIES} AND p.polpermissive AND pg_get_expr(p.polqual, c.oid) = 'true'),
  {_POLICIES} AND NOT p.polpermissive AND pg_get_expr(p.polqual, c.oid) <> 'true')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND (c.relname = {{name}}
  OR lower(c.relname::text COLLATE "default") = lower({{name}}))
"""


class _Rights(NamedTuple):
    schema: str
    table: str
    usage: bool
    select: bool
    write: bool
    row_security: bool
    open_policy: bool  # One lets this login see every row,
    restricted: bool  # unless a restrictive one takes some away.

    @property
    def relation(self) -> str:
        return f"{_quote(self.schema)}.{_quote(self.table)}"

    @property
    def filtered(self) -> bool:
        return self.row_security and (self.restricted or not self.open_policy)


class PostgresAccess(Access):
    def __init__(self, name: str, config: PostgresConnection) -> None:
        super().__init__(name)
        self._config = config

    def signed_in(self, reader: Reader) -> str:
        self._session = cast(Session, reader)
        [(self._login, self._database, version, path)] = self._session.fetch(_LOGIN)
        # Not current_schemas(), which leaves out a schema that the login may not use.
        names = (name.strip().strip('"') for name in path.split(","))
        self._schemas = [self._login if name == "$user" else name for name in names]
        return f"PostgreSQL {version.split()[0]}, database {self._database}, as {self._login}."

    def shut_out(self, failure: Unreadable, targets: Sequence[TableTrial]) -> TrialResult:
        result = failed(self.subject, failure)
        if "password authentication failed" in failure.detail or "no password supplied" in failure.detail:
            return replace(result, advice="Check the login and password in `dsn`, and that the role exists.")
        if "pg_hba.conf" in failure.detail:
            advice = "Allow this address and login in the server's firewall or pg_hba.conf. Check `sslmode`."
            return replace(result, advice=advice)
        refusal = re.search(
            r'CONNECT privilege|not permitted to log in|role ".*" does not exist', result.text
        )
        if not refusal:
            return result
        login, database = self._asked_for()
        role = _quote(login)
        statements = [f"GRANT CONNECT ON DATABASE {_quote(database)} TO {role};"]
        if refusal[0] != "CONNECT privilege":
            statements.insert(0, f"{'ALTER' if 'permitted' in refusal[0] else 'CREATE'} ROLE {role} LOGIN;")
        for ref in (ref for target in targets for ref in target.tables("postgres", folds_case=True)):
            unseen = _Rights(ref.schema_name or "public", str(ref.table), *[False] * 6)
            statements += _grants(unseen, login)
        advice = f"Run this in database {database} as an administrator. Names are as the config spells them."
        return replace(result, advice=advice, statements=tuple(statements))

    def refused(self, failure: Unreadable, target: TableTrial) -> list[TrialResult]:
        found = self._rights(target) if isinstance(failure, Denied | NoSuchTable) else []
        grants = tuple(sql for rights in found for sql in _grants(rights, self._login))
        if not grants and isinstance(failure, Denied):
            advice = "The table's own grants are in place. Check a view's owner, and any function it calls."
            return [TrialResult(Level.FAILED, self.subject, failed(self.subject, failure).text, advice)]
        if not grants:
            return super().refused(failure, target)
        advice = f"Run this in database {self._database} as the owner or an administrator."
        denied = TrialResult(
            Level.FAILED, self.subject, f"{self._login} lacks the right to read.", advice, grants
        )
        return [denied, *(self._hidden(rights, True) for rights in found if rights.filtered)]

    def risks(self, target: TableTrial, has_rows: bool) -> list[TrialResult]:
        found = self._rights(target)
        results = [self._hidden(rights, has_rows) for rights in found if rights.filtered]
        if any(rights.write for rights in found):
            results.append(self.can_write(self._login))
        return results

    def _hidden(self, rights: _Rights, has_rows: bool) -> TrialResult:
        role = _quote(self._login)
        policy = f"CREATE POLICY {_quote(f'copywatch_{self._login}')} ON {rights.relation} FOR SELECT"
        sql = f"ALTER ROLE {role} BYPASSRLS;" if rights.restricted else f"{policy} TO {role} USING (true);"
        return self.hidden_rows(self._login, has_rows, f"Run this in database {self._database}.", (sql,))

    def _rights(self, target: TableTrial) -> list[_Rights]:
        return [
            rights for ref in target.tables("postgres", folds_case=True) if (rights := self._rights_on(ref))
        ]

    def _rights_on(self, ref: TableRef) -> _Rights | None:
        rows = self._session.fetch(_RIGHTS.format(name=_DIALECT.string(str(ref.table))))
        found = {row[:2]: _Rights(*row) for row in rows}
        with suppress(NoSuchTable):
            return found[choose_table(ref, found, self._schemas)]
        return None

    def _asked_for(self) -> tuple[str, str]:
        """The login and database, with the defaults that libpq takes from the environment."""
        from psycopg import pq
        from psycopg.conninfo import conninfo_to_dict

        defaults = {option.keyword.decode(): option.val for option in pq.Conninfo.get_defaults()}
        given = conninfo_to_dict(self._config.dsn.get_secret_value())
        login, database = (
            str(given.get(key) or (defaults[key] or b"").decode()) for key in ("user", "dbname")
        )
        return login, database or login


def _grants(rights: _Rights, login: str) -> Iterator[str]:
    if not rights.usage:
        yield f"GRANT USAGE ON SCHEMA {_quote(rights.schema)} TO {_quote(login)};"
    if not rights.select:
        yield f"GRANT SELECT ON {rights.relation} TO {_quote(login)};"
