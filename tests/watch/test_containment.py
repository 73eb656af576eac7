"""What cannot be read is said once, and stops nothing else."""

import json

import pytest

from tests.support.servers import free_ports
from tests.support.watched import numbered, without

ROWS = numbered(20)


@pytest.fixture
def copy(watch, webhook):
    copy = watch("postgres", "duckdb")
    copy.config["alerts"] = [{"type": "teams", "url": webhook.url}]
    copy.fill(ROWS, ROWS)
    return copy


def test_a_dead_connection_behind_many_tables_is_one_card_and_so_is_its_recovery(copy, webhook):
    names = [f"copy{number}" for number in range(12)]
    copy.destination.execute("".join(f"CREATE VIEW {name} AS FROM dst;" for name in names))
    copy.job["tables"] = [copy.table | {"destination": name} for name in names]
    [port] = free_ports(1)
    copy.config["connections"]["from"]["dsn"] = f"postgresql://reader:hunter2@127.0.0.1:{port}/db"
    for hours in (0, 1):
        checked = copy.check(hours=hours)
        assert (checked.exit_code, [incident["job"] for incident in checked.incidents]) == (3, [None])
        assert len(webhook.posts) == 1
    assert "hunter2" not in json.dumps([checked.result, webhook.posts])
    copy.config["connections"]["from"] = copy.source.connection
    assert (copy.check(hours=2).exit_code, len(webhook.posts)) == (0, 2)


def test_a_broken_table_hides_no_loss_in_the_next(copy, webhook):
    copy.job["tables"].insert(0, copy.table | {"destination": "absent"})
    copy.fill(ROWS, without(ROWS, 7))
    checked = copy.check()
    assert (checked["check_failed"]["table"], checked["rows_missing"]["keys"]) == ("absent", [[7]])
    assert (checked.exit_code, len(webhook.posts)) == (1, 1)


def test_a_check_that_cannot_read_closes_nothing(copy):
    copy.fill(ROWS, without(ROWS, 7))
    copy.check()
    copy.destination.execute("DROP TABLE dst")
    assert [incident["kinds"] for incident in copy.check(hours=1).incidents] == [
        ["rows_missing", "check_failed"]
    ]


def test_one_duckdb_file_can_be_both_sides(watch):
    copy = watch()
    copy.job["destination"] = "from"
    copy.fill(ROWS, [])
    copy.source.execute("CREATE TABLE dst AS FROM src WHERE id <> 7")
    assert copy.check()["rows_missing"]["keys"] == [[7]]
