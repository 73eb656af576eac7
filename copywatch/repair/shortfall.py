"""Fills a gap in the count of a table with `key: none`."""

from collections.abc import Iterator

from checks.counts.chances import find_chances
from checks.counts.counting import count_rows
from checks.pairing import watermark_pair
from checks.wording import counted
from copywatch.engines.sql.layout import bracketed, listed, where_clause
from copywatch.repair.backfill import copied_columns, staging_steps
from copywatch.repair.conditions import spelt
from copywatch.repair.diagnosis import Diagnosis
from copywatch.repair.plan import IN_THE_CONFIG, Step, step_at


def shortfall_steps(diagnosis: Diagnosis) -> Iterator[Step]:
    place, stage = diagnosis.destination, diagnosis.scratch("stage")
    if accepted := diagnosis.accepted_shortfall:
        yield Step(
            IN_THE_CONFIG,
            f"Without a key nothing tells the lost rows from the {counted(accepted, 'accepted row')}, so a "
            "back-fill would bring those back too. Set `key`, and `repair --keys` lists them all to pick "
            f"from. Or let these go as well, with `copywatch accept {diagnosis.incident}`.",
        )
        return
    tests = _settled(diagnosis)
    which = "Its bound leaves newer rows to the job." if tests else "With no watermark, that is every row."
    yield from staging_steps(diagnosis, tests, f"{which} Load it only once: equal rows cannot be told apart.")
    names = [place.sql.name(route.destination.name) for route in copied_columns(diagnosis)]
    # Numbering equal rows makes EXCEPT count them, since not every engine has EXCEPT ALL.
    numbered = f"ROW_NUMBER() OVER (PARTITION BY {listed(names)} ORDER BY {names[0]}) AS cw_copy"
    live = where_clause(spelt(place.sql, diagnosis.scope.live[1]))
    relations = (stage.relation, place.relation + live)
    sides = (f"SELECT {listed(names)},\n  {numbered}\nFROM {relation}" for relation in relations)
    absent = bracketed("\nEXCEPT\n".join(sides))
    yield step_at(
        place,
        "Add the staged rows that are not there, comparing all columns, and drop the staging table. "
        "A row that has changed since it was copied is added beside its old self: "
        "if rows of this table do change, set `key` in the config and repair again instead.",
        f"INSERT INTO {place.relation} ({listed(names)})\nSELECT {listed(names)}\nFROM {absent} AS absent;",
        f"DROP TABLE {stage.relation};",
    )


def _settled(diagnosis: Diagnosis) -> list[str]:
    """The source rows that no run will fetch any more."""
    inputs, sql = diagnosis.inputs, diagnosis.source.sql
    spec, now = inputs.spec, inputs.now
    if watermark_pair(spec, diagnosis.source.columns, diagnosis.destination.columns) is None:
        return []
    source, destination = inputs.sides.source(), inputs.sides.destination()
    chances = find_chances(
        spec, inputs.runs, diagnosis.memory.state.counts, destination.traits.atomic_runs, now
    )
    reached = chances.overdue.reached if chances.overdue else None
    counts = count_rows(spec, source, destination, now, reached, chances.settled)
    line = reached if counts.line is None else counts.line
    if counts.watermark is None or line is None:
        return []
    return [f"({sql.at_most(counts.watermark, line)} OR {sql.is_null(counts.watermark)})"]
