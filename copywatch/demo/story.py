"""The failures that the demo plays, in order."""

from datetime import timedelta
from typing import Any

from copywatch.demo.stage import Stage

LENGTH = timedelta(days=21, hours=1)  # From the first run to the last check.
_CONNECTION_ERROR = {
    "error_code": "UserErrorFailedToConnectToSqlServer",
    "error": "Cannot connect to SQL Database. Check that the firewall allows the integration runtime.",
}


def play(stage: Stage) -> str:
    """Returns the id of the incident that is left open."""
    for act in (_healthy, _back_fill, _int_to_bigint, _retry_then_failure):
        act(stage)
    return _left_open(stage)


def _ordinary_day(stage: Stage, **details: Any) -> None:
    stage.job.next_day()
    stage.show_run(stage.job.run(**details))


def _quiet_days(stage: Stage, days: int) -> None:
    for _ in range(days):
        stage.job.next_day()
        stage.job.run()
    stage.show_runs(days)


def _healthy(stage: Stage) -> None:
    stage.act("1. A healthy copy")
    stage.say("Each day a job copies the customers above its last_modified watermark into Delta.")
    for weeks in range(40, -1, -10):
        stage.job.add_customers(10_000, age=timedelta(weeks=weeks, hours=1))
    stage.show_run(stage.job.run())
    _quiet_days(stage, 9)
    stage.check()


def _back_fill(stage: Stage) -> None:
    stage.act("2. A back-fill behind the watermark")
    stage.say("A migration adds 14,000 customers with their original times, three weeks old.")
    stage.job.add_customers(14_000, age=timedelta(weeks=3))
    _ordinary_day(stage)
    (incident,) = stage.check().incidents
    stage.show_cards()
    (query,) = (step.sql[0] for step in stage.repair(incident.id).steps if step.into)
    stage.say("The demo runs the plan's query, and merges its rows.")
    stage.job.merge(query)
    stage.check(hours_later=3)
    stage.show_cards()


def _int_to_bigint(stage: Stage) -> None:
    stage.act("3. An int becomes a bigint")
    stage.say(
        "Someone widens points at the source. The job's mapping still says int, and nothing is lost yet."
    )
    stage.job.on_source("ALTER TABLE customer ALTER points TYPE BIGINT")
    _ordinary_day(stage)
    stage.check()
    stage.say("The next day, 12 customers have more points than an int holds. The job skips them.")
    stage.job.add_customers(12, age=timedelta(0), points=3_000_000_000)
    _ordinary_day(stage)
    stage.check()
    stage.say("The column is widened at the destination and in the mapping, and the table is loaded again.")
    stage.job.widen_and_reload()
    stage.check(hours_later=3)
    stage.say("`copywatch accept` records the new type, which ends the note.")
    stage.accept()


def _retry_then_failure(stage: Stage) -> None:
    stage.act("4. A retry, and six days later the failure")
    stage.say("A run needs a second try to connect. Fabric shows it as green.")
    _ordinary_day(stage, retries=1, **_CONNECTION_ERROR)
    stage.check()
    stage.say("Nobody looks into it.")
    _quiet_days(stage, 5)
    stage.job.next_day()
    stage.show_run(stage.job.log(status="failed", **_CONNECTION_ERROR))
    stage.check_unseen()
    stage.show_cards()
    stage.say("The firewall rule is put back.")
    _ordinary_day(stage)
    stage.check()


def _left_open(stage: Stage) -> str:
    stage.act("5. Slow transactions, and a skewed run")
    stage.say(
        "Three imports commit after later rows were copied, and one partition does nearly all the work."
    )
    for count, minutes in ((60, 85), (190, 72), (90, 62)):
        stage.job.add_customers(count, age=timedelta(minutes=minutes))
    stage.job.next_day()
    stage.show_run(stage.job.run(skewed=True))
    (incident,) = stage.check().incidents
    return incident.id
