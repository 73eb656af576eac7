"""What a table's proof may know of the run sources."""

from datetime import timedelta
from unittest.mock import patch

import pytest

from checks.findings import Unreadable
from copywatch.runs.file import FileSource
from copywatch.watch.newer_runs import run_since
from copywatch.watch.runs import run_context
from tests.support.site import MINUTE


def known(site):
    return run_context(site.service.context(), site.config.jobs[0], "t0", timedelta())


def test_a_source_that_fails_or_was_last_asked_long_ago_has_not_answered(site):
    site.ran("r1")
    site.tick()
    assert known(site).answered
    site.now += 30 * MINUTE
    assert not known(site).answered
    site.tick()
    assert known(site).answered
    (site.folder / "runs.jsonl").write_text("no run\n")
    site.tick()
    assert not known(site).answered
    with pytest.raises(Unreadable):
        run_since(site.service.context(), site.config.jobs[0], "t0", known(site))


def test_tables_share_one_reading_of_a_file_until_it_changes(site):
    site.ran("r1")
    site.tick()
    asked = site.service.context(), site.config.jobs[0], "t0", known(site)
    with patch.object(FileSource, "read", autospec=True, side_effect=FileSource.read) as read:
        assert ([run_since(*asked) for _ in range(5)], read.call_count) == ([None] * 5, 1)
        site.ran("r2", ago=MINUTE / 2)
        assert run_since(*asked).run_id == "r2"
