"""A job's state follows its item_id."""

from contextlib import closing
from datetime import timedelta
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from copywatch.state.catalogue import State
from copywatch.state.mutes import Mute
from copywatch.state.overlay import OverlayStore
from copywatch.state.renaming import follow_renames
from copywatch.state.runs import AcceptedStop
from copywatch.state.sqlite import SqliteStore
from copywatch.state.tables import Accepted, table_key
from tests.support.site import START


def jobs(**items):
    return [SimpleNamespace(name=name, item_id=item) for name, item in items.items()]


class Crashing(OverlayStore):
    writes_left = -1

    def put(self, *arguments):
        self._count()
        return super().put(*arguments)

    def delete(self, *arguments):
        self._count()
        super().delete(*arguments)

    def _count(self):
        self.writes_left -= 1
        if self.writes_left == -1:
            raise InterruptedError


@pytest.fixture
def filled():
    with closing(SqliteStore(Path(":memory:"))) as store:
        state = State(store)
        for name in "ab":
            state.accepted.put(table_key(name, "t"), Accepted(frozenset(name)))
            state.stops.put(name, AcceptedStop(name))
            state.mutes.add(Mute(name, None, START + timedelta(1), name))
        follow_renames(state, jobs(a="1", b="2"))
        yield state


def test_two_jobs_swap_names_wherever_a_crash_falls(filled):
    for writes in count():
        store = Crashing(filled.store)
        store.writes_left, state = writes, State(store)
        try:
            follow_renames(state, jobs(a="2", b="1"))
        except InterruptedError:
            follow_renames(state, jobs(a="2", b="1"))
        assert state.accepted.get(table_key("a", "t")) == Accepted(frozenset("b"))
        assert dict(state.stops.items()) == {"a": AcceptedStop("b"), "b": AcceptedStop("a")}
        assert {mute.job: mute.reason for mute in state.mutes.active(START)} == {"a": "b", "b": "a"}
        if store.writes_left >= 0:
            break
    assert writes > 20


def test_a_new_item_inherits_nothing_and_the_old_one_can_come_back(filled):
    follow_renames(filled, jobs(a="3"))
    assert filled.accepted.get(table_key("a", "t")) is None
    follow_renames(filled, jobs(a="3", c="1"))
    assert filled.accepted.get(table_key("c", "t")) == Accepted(frozenset("a"))


def test_a_renamed_job_keeps_its_incident_and_earns_no_card(site):
    site.lossy.add("t0")
    site.ran("r0", ago=timedelta(hours=1), item_id="1")
    site.ran("r1", item_id="1")
    site.run(10)
    [before], _ = site.incidents, site.cards()
    for change in ({"item_id": "1"}, {"name": "sales"}):
        site.settings["jobs"][0] |= change
        site.configure()
        site.run(15)
    assert [(each.id, each.subject.job) for each in site.incidents] == [(before.id, "sales")]
    assert (site.cards(), list(dict(site.service.state.histories.items()))) == ([], ["sales"])


def test_the_incident_of_a_replaced_item_closes_as_removed(site):
    site.lossy.add("t0")
    for item in "12":
        site.settings["jobs"][0]["item_id"] = item
        site.configure()
        site.run(10)
        site.lossy.clear()
    assert site.cards() == [[("opened", "rows_missing")], [("removed", "rows_missing")]]
