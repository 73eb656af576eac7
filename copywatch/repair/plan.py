"""A plan, and its two printed forms."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from copywatch.repair.places import TableSql
from copywatch.reports.lines import prose, verbatim

IN_FABRIC = "In Fabric"
IN_THE_CONFIG = "In the config"
IN_A_TERMINAL = "In a terminal"


@dataclass(frozen=True)
class Step:
    where: str
    text: str
    connection: str | None = None
    dialect: str | None = None
    sql: tuple[str, ...] = ()
    into: str | None = None  # The destination's table that the query's rows are to be copied into.
    command: str | None = None


def step_at(place: TableSql, text: str, *sql: str, into: str | None = None) -> Step:
    if place.sql.only_selects and not all(statement.startswith(("SELECT", "WITH")) for statement in sql):
        text += " No statement is printed: copywatch writes only SELECTs for a connection of `type: sql`."
        sql = ()
    return Step(place.title, text, place.connection, place.sql.dialect, sql, into)


@dataclass(frozen=True)
class Plan:
    incident: str
    title: str
    findings: tuple[str, ...]  # What is wrong now, in sentences.
    steps: tuple[Step, ...]
    unknown: bool = False  # The tables could not be read.


def as_json(plan: Plan) -> str:
    steps = [asdict(step) for step in plan.steps]
    return json.dumps(
        {"version": 1, "incident": plan.incident, "summary": plan.findings, "steps": steps}, indent=2
    )


def as_text(plan: Plan) -> Iterator[str]:
    yield prose(f"Repair of {plan.incident}: {plan.title}. This is a plan: nothing has been run.")
    yield ""
    yield from map(prose, plan.findings)
    for number, step in enumerate(plan.steps, 1):
        yield ""
        yield prose(step.where, f"{number}. ")
        yield prose(step.text, " " * len(f"{number}. "))
        yield from verbatim((*step.sql, *filter(None, [step.command])))
