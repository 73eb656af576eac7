"""Real processes, Azurite and PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import psycopg

from copywatch.service.planning import TICK
from copywatch.service.tick import tick
from copywatch.service.wiring import open_service
from tests.support.instances import Fleet, together, until
from tests.support.servers import PostgresServer
from tests.support.worker import Worker


def told(webhook):
    alerts = (alert for post in webhook.posts for alert in post["alerts"])
    return sorted((a["reason"], a["incident"]["table"], a["incident"]["severity"]) for a in alerts)


def is_blocked(dsn):
    with psycopg.connect(dsn) as db:
        return db.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0]


def test_racing_instances_with_one_killed_tell_each_loss_once(tmp_path, azurite, postgres, webhook):
    with Fleet(tmp_path, azurite, postgres(), webhook.url, tables=6, lossy=4) as fleet:
        victim, *others = instances = [fleet.start() for _ in range(3)]
        together(instances, "tick")
        assert fleet.queue.get_queue_properties().approximate_message_count == 2
        with psycopg.connect(fleet.dsn) as db:
            db.execute("LOCK rows")
            victim.begin("drain")
            until(lambda: is_blocked(fleet.dsn))
            victim.process.kill()
        # Its message goes too, so that only the stored ticket tells of the check.
        fleet.queue.clear_messages()
        for action in ("tick", "drain", "tick"):
            together(others, action, minutes_on=31)
        assert [incident.problems[0].finding.keys for incident in fleet.incidents] == [((3,),)] * 4
    assert told(webhook) == [("opened", f"d{n}", "failing") for n in range(4)]
    assert len(webhook.posts) == 1


def test_store_calls_are_linear_in_the_tables(tmp_path, azurite, postgres, webhook):
    def calls(tables):
        with Fleet(tmp_path, azurite, postgres(), webhook.url, tables) as fleet:
            instance = [fleet.start()]
            cost = together(instance, "tick") + together(instance, "drain")
        assert cost.pop("messages") <= 2 + tables // 8
        return cost.total()

    assert calls(8) <= 4 * calls(2)


def test_postgres_stopped_in_mid_query_is_unknown_and_then_recovers(tmp_path, azurite, webhook, monkeypatch):
    def tick_at(minutes):
        with open_service() as service:
            tick(replace(service, clock=lambda: datetime.now(UTC) + timedelta(minutes=minutes)))

    with PostgresServer() as server, Fleet(tmp_path, azurite, server.dsn(), webhook.url, tables=3) as fleet:
        fleet.path.write_text(fleet.path.read_text().replace("source: from", "source: to"))
        monkeypatch.setenv("COPYWATCH_CONFIG", str(fleet.path))
        locker = psycopg.connect(fleet.dsn)
        locker.execute("LOCK rows")
        with ThreadPoolExecutor(1) as background:
            ticking = background.submit(tick_at, 0)
            until(lambda: is_blocked(fleet.dsn))
            server.stop()
            ticking.result()
        locker.close()
        assert told(webhook) == [("opened", None, "unknown")]
        server.start()
        tick_at(5)
        assert (fleet.incidents, [alert[0] for alert in told(webhook)]) == ([], ["opened", "recovered"])


def test_the_triggers_work_under_microsofts_worker_library(tmp_path, azurite, postgres, webhook):
    with (
        Fleet(tmp_path, azurite, postgres(), webhook.url, tables=2, lossy=1) as fleet,
        Worker(**fleet.settings) as worker,
    ):
        worker.call("tick", {"IsPastDue": True})
        [message] = fleet.queue.receive_messages()
        worker.call("check_table", message.content.decode(), "string", Id=message.id, DequeueCount=1)
        fleet.path.write_text(fleet.path.read_text().replace("key: id", "key: [id, changed]"))
        worker.ahead += TICK  # A table rests for as long as its check took.
        worker.call("tick", {"IsPastDue": False})
        [message] = fleet.queue.receive_messages()
        worker.call("poisoned", message.content.decode(), "string", Id=message.id, DequeueCount=1)
        worker.call("tick", {"IsPastDue": False})
    assert told(webhook) == [("opened", "d0", "failing"), ("opened", "d1", "unknown")]
    assert worker.bindings["health"][0]["authLevel"].lower() == "function"
