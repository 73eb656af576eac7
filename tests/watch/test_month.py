"""A month on call: Sakila and Chinook go from PostgreSQL to Delta and to PostgreSQL, watched by the timer."""

from datetime import UTC, datetime, timedelta
from functools import partial

import yaml

from copywatch.alerts.elements import card_as_text
from tests.support.shops import NightlyJob, Shops
from tests.support.worker import Worker

# By day and job: what its run does, where that is not a faithful copy.
RUNS = {
    (10, "chinook_to_lake"): {"only": {"track": "false"}},
    (13, "sakila_to_dw"): {"status": "cancelled"},
    (20, "chinook_to_lake"): {"only": {"invoice": "invoice_id > 100"}},
    (28, "sakila_to_lake"): {"status": "failed"},
}
HALF_WRITTEN = {(8, "sakila_to_dw"), (26, "chinook_to_dw")}
EARNED = [
    (5, "opened", "sakila_to_dw", "rental", ("rows_missing", 3, "behind_watermark")),
    (5, "opened", "sakila_to_lake", "rental", ("rows_missing", 3, "behind_watermark")),
    (7, "recovered", "sakila_to_dw", "rental"),
    (7, "recovered", "sakila_to_lake", "rental"),
    (10, "opened", "chinook_to_lake", "track", ("rows_missing", 3_503, "left_out")),
    (11, "recovered", "chinook_to_lake", "track"),
    (16, "opened", "sakila_to_dw", "payment", ("rows_missing", 500, "vanished")),
    (18, "recovered", "sakila_to_dw", "payment"),
    (20, "opened", "chinook_to_lake", "invoice", ("rows_missing", 100, "left_out")),
    (21, "recovered", "chinook_to_lake", "invoice"),
    (23, "opened", "sakila_to_dw", "customer", ("values_altered", 1, "values_differ")),
    (23, "opened", "sakila_to_lake", "customer", ("values_altered", 1, "values_differ")),
    (25, "recovered", "sakila_to_dw", "customer"),
    (25, "recovered", "sakila_to_lake", "customer"),
    (28, "opened", "sakila_to_lake", None, ("run_failed", None, None)),
    (29, "recovered", "sakila_to_lake", None),
]


def before_the_runs(day, midnight, shops, jobs):
    if day == 5:  # A transaction of two days ago commits at last.
        shops.rent(3, midnight - timedelta(days=2, minutes=7))
    elif day == 7:
        for name in ("sakila_to_lake", "sakila_to_dw"):
            jobs[name].back_fill("rental", f"last_update = '{midnight - timedelta(days=4, minutes=7)}'")
    elif day == 16:
        jobs["sakila_to_dw"].delete("payment", "payment_id BETWEEN 7001 AND 7500")
    elif day == 18:
        jobs["sakila_to_dw"].back_fill("payment", "payment_id BETWEEN 7001 AND 7500")
    elif day == 23:
        shops.engine.execute("UPDATE customer SET email = NULL WHERE customer_id = 1")
    elif day == 25:
        shops.engine.execute(f"UPDATE customer SET last_update = '{midnight}' WHERE customer_id = 1")


def summary(alert):
    findings = alert["findings"] if alert["reason"] != "recovered" else []
    incident, told = alert["incident"], ((f["kind"], f["count"], f["reason"]) for f in findings)
    return alert["reason"], incident["job"], incident["table"], *told


def test_a_month_earns_a_card_for_each_fault_and_each_recovery_and_no_other(
    samples, engines, azurite, webhook, tmp_path
):
    shops, targets = (
        Shops(engines("postgres"), samples),
        {"lake": engines("delta"), "dw": engines("postgres")},
    )
    made = (
        NightlyJob(shop, name, shops, target, tmp_path / "runs.jsonl")
        for shop in ("sakila", "chinook")
        for name, target in targets.items()
    )
    jobs = {job.name: job for job in made}
    config = {
        "connections": {name: side.connection for name, side in (targets | {"shops": shops.engine}).items()},
        "state": {"type": "azure_tables", "connection_string": azurite, "table": "month"},
        "runs": [{"type": "file", "path": "runs.jsonl"}],
        "alerts": [{"type": kind, "url": webhook.url} for kind in ("teams", "webhook")],
        "jobs": [job.config for job in jobs.values()],
    }
    (tmp_path / "copywatch.yaml").write_text(yaml.safe_dump(config))
    first, told, cards = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0), [], []

    with Worker(COPYWATCH_CONFIG=tmp_path / "copywatch.yaml") as worker:

        def tick(at):
            worker.ahead = at - datetime.now(UTC)
            webhook.posts.clear()
            worker.call("tick", {"IsPastDue": False})
            day = (at - first).days
            told.extend(sorted((day, *summary(a)) for post in webhook.posts for a in post.get("alerts", ())))
            for post in (post for post in webhook.posts if "attachments" in post):
                cards.append(day)
                print(f"Day {day}", card_as_text(post), sep="\n")

        for day in range(1, 31):
            midnight = first + timedelta(days=day)
            before_the_runs(day, midnight.replace(tzinfo=None), shops, jobs)
            shops.trade(day, midnight.replace(tzinfo=None, hour=1))
            start, daily = midnight + timedelta(hours=2), midnight + timedelta(hours=2, minutes=30)
            # On two days a job starts late, and the daily check finds it between two batches.
            late = [name for name in jobs if (day, name) in HALF_WRITTEN]
            for name in sorted(jobs.keys() - set(late)):
                jobs[name].run(start, **RUNS.get((day, name), {}))
            shops.rent(5, midnight.replace(tzinfo=None, hour=2, minute=1))
            for name in late:
                jobs[name].run(start + timedelta(minutes=22), meanwhile=partial(tick, daily))
            if not late:
                tick(daily)

    assert told == EARNED
    assert cards == sorted({day for day, *_ in EARNED})
