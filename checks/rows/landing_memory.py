"""What a look remembers of a source of files, against the day that they are moved away."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from checks.findings import KEYS_SHOWN, Kind
from checks.rows.cause_words import Cause
from checks.rows.differences import Difference
from checks.rows.inspection import Inspection
from checks.rows.ledger import Landing, Loss
from checks.rows.losses import named
from checks.tables import FileSet

_ROWS_AWAITED = 2_000


def landing_after(seen: Inspection, losses: Sequence[Loss]) -> Landing | None:
    files, origins = seen.comparison.source_table.files, seen.proof.origins
    if not (files and origins):
        return None

    def rows(kind: Kind) -> int:
        return seen.proved[kind].rows + seen.unproved[kind].rows

    before, extra = origins.turnover.landing, [each.key for each in seen.unproved[Kind.ROWS_EXTRA].kept]
    landing = replace(
        before,
        turns_over=before.turns_over or bool(rows(Kind.ROWS_EXTRA)),
        share_keys=files.share_keys(),
        terms=seen.comparison.spec.terms,
        rows=seen.source.rows,
        absent=rows(Kind.ROWS_MISSING) + seen.waiting.rows,
        awaited=(*(loss for loss in before.awaited if loss.rows[0].gone), *_awaited(seen, files, losses)),
    )
    if seen.proof.evidence.writing and seen.destination.rows < before.copied:
        return landing  # It may be reloading.
    return replace(
        landing,
        copied=seen.destination.rows - rows(Kind.ROWS_DUPLICATED),
        witnesses=tuple(extra[:: len(extra) // KEYS_SHOWN + 1]),
    )


def _awaited(seen: Inspection, files: FileSet, losses: Sequence[Loss]) -> Iterator[Loss]:
    """Some rows of each file stand for the rest."""
    waiting: dict[tuple[Kind, int], list[Difference]] = defaultdict(list)
    for each in seen.pending.kept:
        if each.file is not None:
            waiting[each.kind, each.file].append(each)
    now, taken = seen.proof.evidence.now, list(losses)
    for (kind, place), own in sorted(waiting.items())[:_ROWS_AWAITED]:
        share = max(_ROWS_AWAITED // len(waiting), 1)
        if rows := named(own[:: (len(own) - 1) // share + 1], taken):
            loss = Loss(
                kind,
                now,
                now,
                Cause.LEFT_OUT.value,
                rows,
                untraced=seen.unproved[kind].files[place] - len(rows),
                terms=seen.comparison.spec.terms,
                files=(files.listed[place].path,),
                is_sample=True,
            )
            taken.append(loss)
            yield loss
