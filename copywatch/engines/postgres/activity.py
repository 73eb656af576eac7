"""A table's write counters, and the end of its heap, which shows an insert before they do."""

from collections.abc import Sequence
from dataclasses import replace

from checks.tables import Activity, Condition, Measure
from copywatch.engines.postgres.dialect import PostgresDialect
from copywatch.engines.sql.queries import Queries
from copywatch.engines.sql.table import Session

_DIALECT = PostgresDialect()

# A replica's counters stand still. An idle session hands in its own within 10 seconds, and another
# login's session does not show since when it is idle.
_COUNTERS = """
WITH RECURSIVE tree(oid) AS (
  SELECT {table}::regclass::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)
SELECT bool_and(relkind IN ('r', 'p')) AND current_setting('track_counts')::bool AND NOT pg_is_in_recovery(),
  md5(concat(string_agg(relfilenode::text, ' ' ORDER BY oid), pg_postmaster_start_time(),
    pg_stat_get_db_stat_reset_time((SELECT oid FROM pg_database WHERE datname = current_database())))),
  sum(pg_stat_get_tuples_inserted(oid))::bigint, sum(pg_stat_get_tuples_updated(oid))::bigint,
  sum(pg_stat_get_tuples_deleted(oid))::bigint,
  EXISTS (SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
      AND application_name <> 'copywatch'
      AND (state = 'idle' AND state_change < now() - INTERVAL '11 seconds') IS NOT TRUE),
  count(*) = 1 AND current_setting('server_version_num')::int >= 140000
    AND has_table_privilege({table}, 'SELECT'),
  pg_relation_size({table}) / current_setting('block_size')::int,
  pg_snapshot_xmin(pg_current_snapshot())::text::bigint % 4294967296
FROM tree JOIN pg_class USING (oid)
"""


def read_activity(
    session: Session, relation: str, since: Activity | None, behind: Sequence[Condition]
) -> Activity | None:
    [row] = session.fetch(_COUNTERS.format(table=_DIALECT.string(relation)))
    is_counted, epoch, inserted, updated, deleted, may_lag, has_tail, pages, transaction = row
    if not is_counted:
        return None
    activity = Activity(epoch, inserted, updated, deleted, may_lag, position=(pages, transaction))
    if not (may_lag and has_tail and since and since.position and since.epoch == epoch):
        return activity
    pages, transaction = since.position
    tail = f"ctid >= '({max(pages - 1, 0)},0)' AND age(xmin) <= age('{transaction}'::xid)"
    [(rows,)] = session.fetch(Queries(_DIALECT, relation, tail).measure([Measure("count")], behind))
    # Where rows have died, an insert may take their place.
    return replace(activity, behind=rows or (None if updated or deleted else 0))
