"""The scheduler on PostgreSQL and Delta."""

from datetime import timedelta

import pytest

from benchmarks.week.estate import Size
from benchmarks.week.week import Week
from tests.support.engines import Delta

pytestmark = pytest.mark.slow


def test_a_slice_of_the_week_pages_each_loss_soon_and_nothing_else(tmp_path, postgres):
    size = Size(tables=3, hours=4, rows=50, large_rows=50, losses=60)
    tally = Week(tmp_path, postgres(), size, seed=2).run()
    assert {loss.table.shape for loss in tally.losses} == {"table", "view", "partitioned"}
    assert len(tally.surprises) == 2
    assert (tally.false_pages, tally.delays[-1] <= timedelta(minutes=10)) == ([], True)


def test_a_commit_brings_on_one_check_and_looking_for_it_opens_no_session(site, logged, tmp_path):
    lake = Delta(tmp_path)
    lake.write("t0", {"id": "int"}, [(1,)])
    site.connect_really("to", lake.connection)
    site.run()
    site.connects.clear()
    site.run(15)
    assert (len(logged("check")), site.connects) == (1, {})
    lake.append("t0", {"id": "int"}, [(2,)])
    site.run(15)
    assert [check["depth"] for check in logged("check")] == ["full"]
