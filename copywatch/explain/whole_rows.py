"""The rows behind a finding on a table without a key. State holds only digests, so they are read afresh."""

from collections.abc import Iterator

from checks.findings import Unreadable
from checks.rows.comparison import Comparison
from checks.rows.ledger import Ledger
from checks.rows.losses import SURPLUS
from checks.tables import Field, Form
from copywatch.base.depth import Depth
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.context import Context
from copywatch.explain.queries import Ends
from copywatch.repair.plan import Step, step_at
from copywatch.repair.whole_rows import row_tests, testable, values_of
from copywatch.watch.inputs import prepare
from copywatch.watch.sides import Skipped
from copywatch.watch.steps import comparison_for

_ROWS_ASKED = 20
_TEXTS = {
    False: ("Rows that were lost", "The same rows, with fewer copies or none until they are mended"),
    True: ("These rows, with fewer copies or none", "Rows of which there are too many"),
}


def row_queries(context: Context, entry: tuple[JobConfig, TableConfig], ends: Ends) -> list[Step]:
    inputs, memory = prepare(context, *entry, Depth.FULL)
    try:
        comparison = comparison_for(inputs, memory.state.rows)
        return (
            list(_queries(comparison, memory.state.rows.ledger, ends))
            if comparison and comparison.keyless
            else []
        )
    except (Unreadable, Skipped):
        return []


def _queries(comparison: Comparison, ledger: Ledger, ends: Ends) -> Iterator[Step]:
    for is_surplus, texts in _TEXTS.items():
        losses = (loss for loss in ledger.losses if (loss.kind in SURPLUS) is is_surplus)
        keys = list(dict.fromkeys(comparison.row_key(row.key) for loss in losses for row in loss.rows))
        holder = "destination" if is_surplus else "source"
        fields = {side: testable(comparison, side) for side in ("source", "destination")}
        found = values_of(getattr(comparison, holder), fields[holder], keys[:_ROWS_ASKED])
        rows = [own[0] for own in found.values()]
        some = f" (the first {_ROWS_ASKED})" * (len(keys) > _ROWS_ASKED)
        for place, text in zip((ends.source, ends.destination), texts, strict=True):
            # The values are spelt as the one side stores them.
            if rows and _forms(fields[place.side]) == _forms(fields[holder]):
                test = row_tests(place.sql, fields[place.side], rows)
                yield step_at(place, text + some, place.select("*", [test]))


def _forms(fields: list[Field]) -> list[Form]:
    return [field.form for field in fields]
