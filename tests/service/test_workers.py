import json
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count
from unittest.mock import patch

import pytest

from checks.findings import Unreadable
from copywatch.base.errors import StateError
from copywatch.engines import failures
from copywatch.service.slots import slots
from copywatch.service.worker import give_up, work
from copywatch.state.schedules import LEASE
from copywatch.state.sqlite import SqliteStore
from tests.support.run_history import Project, at, job_event
from tests.support.site import HOST, MINUTE, START, TRIES

OPENED, RECOVERED = [("opened", "check_failed")], [("recovered", "check_failed")]


def meanwhile(site, action):
    """Runs `action` once, as the next worker has read its table and is about to record it."""

    def read(kind, key):
        if kind == "table" and next(reads) and waiting:
            waiting.pop()()
        return real(kind, key)

    # The worker reads the table's record before its check, and again to change it.
    real, reads, waiting = site.store.inner.get, count(), [action]
    site.enter_context(patch.object(site.store.inner, "get", read))


def killed(site):
    """At its first query. Nothing that the worker would do on its way out reaches the store."""
    stack = ExitStack()

    def die(*_):
        stack.enter_context(patch.object(site.store.inner, "get", side_effect=SystemExit))
        raise SystemExit

    stack.enter_context(patch.object(site, "before_statement", die))
    stack.enter_context(pytest.raises(SystemExit))
    return stack


def failing_writes(kind, error):
    def put(store, written, *rest):
        if written == kind:
            raise error
        return real(store, written, *rest)

    real = SqliteStore.put
    return patch.object(SqliteStore, "put", put)


def test_a_lease_lasts_as_long_as_the_host_lets_a_function_run():
    assert HOST["functionTimeout"] == f"0{LEASE}"


def test_slots_are_bounded_all_or_nothing_and_run_out(site):
    def free(holder, now=START, **limits):
        return held.enter_context(slots(site.service.state, limits, holder, lambda: now))

    with ExitStack() as held:
        assert [free(holder, b=2) for holder in "123"] == [True, True, False]
        with slots(site.service.state, {"a": 1, "b": 2}, "4", lambda: START) as both:
            assert not both
        assert free("5", a=1)
        assert free("6", START + LEASE, b=2)
    assert not list(site.store.scan("slots"))


def test_one_message_serves_many_tables_on_one_session_a_side(make_site, logged):
    site = make_site(6)
    site.ran("r1")
    site.run()
    assert (len(logged("check")), len(site.queue.sent), site.connects) == (6, 2, {"from": 1, "to": 1})
    site.ran("r2")
    site.run()
    assert (len(logged("check")), len(site.queue.sent), site.connects) == (6, 3, {"from": 2, "to": 2})


def test_pairs_that_share_a_slot_take_turns_within_one_tick(site, logged):
    connections, [job] = site.settings["connections"], site.settings["jobs"]
    connections["to"]["concurrency"] = 1
    site.settings["jobs"].append(job | {"name": "erp", "source": "to"})
    site.configure()
    site.tick()
    assert len(site.queue.sent) == 1
    site.drain()
    assert ([check["job"] for check in logged("check")], len(site.queue.sent)) == (["crm", "erp"], 2)


def test_a_killed_worker_delays_only_the_table_that_it_held(make_site, logged):
    site = make_site(4)
    site.tick()
    with killed(site):
        site.drain()
    site.drain()
    assert [check["table"] for check in logged("check")] == ["t1", "t2", "t3"]


def test_a_table_whose_check_always_raises_is_poisoned_alone(make_site, logged):
    def put(store, kind, key, *rest):
        if kind == "ledger" and "t1" in key:
            raise StateError("Refused.")
        return real(store, kind, key, *rest)

    site, real = make_site(3), SqliteStore.put
    site.tick()
    with patch.object(SqliteStore, "put", put):
        while site.queue.messages:
            with suppress(StateError):
                site.handle(site.queue.messages[0])
    schedules = dict(site.service.state.schedules.items())
    assert [bool(schedule.checked) for schedule in schedules.values()] == [True, False, True]
    assert [incident.subject.table for incident in site.incidents] == ["t1"]


def test_a_message_of_the_previous_release_is_worked_off(site, logged):
    site.tick()
    work(site.service, b'{"job": "crm", "table": "t0", "ticket": "1", "copy": 1, "waits": 3}')
    assert len(logged("check")) == 1


def test_a_message_that_arrives_twice_at_once_is_checked_once(site, logged):
    site.tick()
    [message] = site.queue.messages
    meanwhile(site, lambda: work(site.service, message.body))
    site.run(10)
    assert len(logged("check")) == 1


def test_a_killed_workers_check_is_done_once_its_lease_has_run_out(site, logged):
    site.tick()
    with killed(site):
        site.drain()
    site.run(30)
    assert not logged("check")
    site.run(10)
    assert logged("check")[0]["depth"] == "full"


def test_a_check_that_kills_every_worker_is_poisoned(site, logged):
    site.tick()
    for _ in range(3):
        with killed(site):
            site.drain()
        site.now += LEASE
        site.tick()
    site.drain()
    assert [event["table"] for event in logged("poisoned")] == ["t0"]
    assert [incident.kinds for incident in site.incidents] == [("check_failed",)]


def test_a_poisoned_check_stays_failed_until_it_has_been_done(site, logged):
    site.tick()
    for _ in range(TRIES):
        with failing_writes("table", StateError), pytest.raises(StateError):
            site.drain()
        site.now += MINUTE
    site.run(15)
    assert [check["depth"] for check in logged("check")] == ["light"]
    assert ([i.subject.table for i in site.incidents], site.cards()) == (["t0"], [OPENED])
    site.run(10)
    assert site.cards() == [RECOVERED]


@pytest.mark.parametrize("handle", [work, give_up])
@pytest.mark.parametrize(
    "message",
    [b"", b"\xff", b"null", b"[" * 48_000, b'{"job": 1}', b'{"job": "gone"}',
     b'{"job": "crm", "sent_at": "2026-03-02T06:00:00"}'],
    ids=lambda message: repr(message[:40]),
)  # fmt: skip
def test_junk_and_outdated_messages_change_nothing(site, handle, message):
    site.tick()
    site.store.calls.clear()
    handle(site.service, message)
    assert site.store.calls.keys() <= {"get"}
    assert len(site.queue.sent) == 1


@pytest.mark.parametrize(("side", "tables"), [("from", 200), ("to", 5)])
@pytest.mark.slow
def test_a_dead_connection_is_one_card_and_is_tried_once_a_tick(make_site, logged, side, tables):
    site = make_site(tables)
    site.dead.add(side)
    site.run(15)
    assert (site.cards(), site.connects[side]) == ([OPENED], 3)
    assert [incident.subject.connection for incident in site.incidents] == [side]
    site.dead.clear()
    site.run(10)
    done = [check for check in logged("check") if (check["depth"], check["outcome"]) == ("full", "done")]
    assert (site.cards(), len(done)) == ([RECOVERED], tables)


def test_a_success_from_before_the_outage_does_not_close_it(make_site):
    site = make_site(3)
    site.tick()
    first, second = site.queue.messages

    def outage():
        site.dead.add("from")
        site.handle(second)
        site.now += MINUTE

    meanwhile(site, outage)
    site.handle(first)
    site.run(20)
    assert site.cards() == [OPENED]


def test_a_failure_that_is_recorded_late_does_not_reopen_the_outage(make_site):
    site = make_site(3)
    site.dead.add("from")
    site.tick()
    slow, quick = site.queue.messages

    def recovery():
        site.handle(quick)
        site.dead.clear()
        site.now += 5 * MINUTE
        site.drain()

    meanwhile(site, recovery)
    site.handle(slow)
    site.run(20)
    assert site.cards() == [OPENED, RECOVERED]


def test_one_cut_session_is_tried_again_without_a_card(site, logged):
    cuts = [failures.unreachable("from", "Connection reset.")]

    def cut(connection, *_):
        if connection == "from" and cuts:
            raise cuts.pop()

    site.before_statement = cut
    site.run(10)
    assert ([check["outcome"] for check in logged("check")], site.cards()) == (["continued", "done"], [])


def test_a_table_that_always_cuts_its_connection_has_its_own_incident(make_site):
    site = make_site(3)

    def cut(connection, table, _):
        if (connection, table) == ("from", "t1"):
            raise failures.unreachable("from", "Connection reset.")

    site.before_statement = cut
    site.run(130)
    assert ([incident.subject.table for incident in site.incidents], site.cards()) == (["t1"], [OPENED])


def test_a_table_whose_refusal_looks_like_an_outage_stops_neither_others_nor_flaps(make_site, logged):
    from tests.support.site import SiteReader

    site, real = make_site(3), SiteReader.open

    def refusing(reader, ref, where):
        if ref.table == "t1":
            raise Unreadable("Forbidden.", connection="to")
        return real(reader, ref, where)

    with patch.object(SiteReader, "open", refusing):
        site.run(40)
        site.cards()
        site.run(130)
    assert ([incident.subject.table for incident in site.incidents], site.cards()) == (["t1"], [])


@pytest.mark.slow
def test_a_burst_of_failing_tables_shares_one_teams_card(make_site):
    site = make_site(40)
    site.configure(alerts=[{"type": "teams", "url": "http://127.0.0.1/hook"}])
    site.lossy.update(table["destination"] for table in site.tables)
    site.run(20)
    assert (len(site.incidents), len(site.posts)) == (40, 1)


def test_a_check_logs_its_cost_and_no_key(site, logged):
    site.lossy.add("t0")
    site.run()
    [check] = logged("check")
    assert check["queries"] > 2
    assert check | {"seconds": 0, "queries": 0} == json.loads(
        """{"job": "crm", "table": "t0", "depth": "full", "outcome": "done", "waited": 0, "seconds": 0,
        "source_seconds": 0, "destination_seconds": 0, "queries": 0, "rows": 20,
        "findings": {"rows_missing": 1}}"""
    )


def test_with_no_queue_storage_the_tick_does_the_work_and_tells(site):
    from copywatch.service.queue import open_queue
    from copywatch.service.tick import tick

    site.lossy.add("t0")
    tick(replace(site.service, queue=open_queue()))
    assert site.cards() == [[("opened", "rows_missing")]]


def test_a_failure_told_just_before_a_crash_is_not_told_again_as_a_retry(tmp_path, webhook):
    project, failure = Project(tmp_path, webhook), job_event("r1", at())
    with failing_writes("runs", SystemExit), pytest.raises(SystemExit):
        project.event(at(minutes=4), failure)
    project.poll(at(minutes=5))
    project.event(at(minutes=9), job_event("r2", at(minutes=5), "Succeeded"))
    project.event(at(minutes=10), failure)
    assert [reason for reason, *_ in project.cards()] == ["opened", "recovered"]
