"""Copies a whole table again, by a reset or a full load, and says what that empties and brings back."""

import json
import shlex
from collections.abc import Iterator

from checks.findings import Kind
from checks.jobs import Write
from checks.rows.proof import Basis
from checks.wording import counted
from copywatch.engines.sql.layout import where_clause
from copywatch.repair.bounds import KEYS_A_STATEMENT, key_lists
from copywatch.repair.conditions import spelt
from copywatch.repair.diagnosis import Diagnosis
from copywatch.repair.places import TableSql
from copywatch.repair.plan import IN_FABRIC, Step, step_at

_API = "https://api.fabric.microsoft.com"


def reset_steps(diagnosis: Diagnosis, backup: str = "before") -> Iterator[Step]:
    place, spec, before = diagnosis.destination, diagnosis.inputs.spec, diagnosis.scratch(backup)
    yield step_at(
        place,
        f"Back the table up as {before.ref}. Warning: if the job has `fullLoadBehavior: Truncate`, which the "
        f"config does not record, a reset empties {spec.name} at the next run. Older versions, and rows that "
        "the source no longer has, are then only in this backup.",
        before.created(["*"], f"FROM {place.relation}", [column.name for column in place.columns]),
    )
    if reason := _why_empty(diagnosis):
        text = f"{reason} So truncate the table, once the backup has succeeded."
        yield step_at(place, text, f"{place.sql.empty_table} {place.relation};")
    yield Step(
        IN_FABRIC,
        f"Reset {spec.name} in the job {spec.job}: in the portal, or as a Contributor with this call. "
        "Fill in the ids in capitals: those of the workspace and the job are in the job's URL, and "
        "ACTIVITY_ID is the table's `id` under `activities` in copyjob-content.json.",
        command=_reset_call(diagnosis),
    )
    yield from run_steps(diagnosis, "It copies the whole table again, any lost rows included.", before)


def run_steps(diagnosis: Diagnosis, effect: str, backup: TableSql | None = None) -> Iterator[Step]:
    """A run that reads every row of the source."""
    spec, shortfall = diagnosis.inputs.spec, diagnosis.accepted_shortfall
    accepted = shortfall or len(diagnosis.accepted_keys())
    text = f"Run {spec.job}. {effect}"
    if spec.window:
        text += " Unless the job's own filter leaves them out, it copies rows outside `window` too."
    if accepted:
        text += f" Warning: it brings back {counted(accepted, 'accepted row')} as the source has them."
    if accepted and spec.write is Write.OVERWRITE:
        text += " An Overwrite job does that at every run: to keep them out, filter them in the job."
    elif accepted and not diagnosis.keyed:
        text += " Without a key no statement can find them, so remove them again by hand."
    yield Step(IN_FABRIC, text)
    if diagnosis.keyed and spec.write is not Write.OVERWRITE:
        yield from _undoing_steps(diagnosis, backup)


def _undoing_steps(diagnosis: Diagnosis, backup: TableSql | None) -> Iterator[Step]:
    place = diagnosis.destination
    accepted = diagnosis.resting_on(Basis.ACCEPTED)
    # A duplicate's key may have other faults, which the backup would bring back.
    kinds = set(Kind) - {Kind.ROWS_DUPLICATED} if backup else {Kind.ROWS_MISSING}
    keys = {each.key for each in accepted if each.kind in kinds}
    if not (keys and diagnosis.seen):
        return
    fields, statements = diagnosis.seen.comparison.destination.view.key, []
    guards = [] if backup else spelt(place.sql, diagnosis.scope.live[1])
    for test in key_lists(place.sql, fields, keys, KEYS_A_STATEMENT, exact=True):
        rows = where_clause([test, *guards])
        statements.append(f"DELETE FROM {place.relation}{rows};")
        if backup:
            statements.append(f"INSERT INTO {place.relation}\nSELECT * FROM {backup.relation}{rows};")
    kept = ", and put back what the backup holds of them" if backup else ""
    yield step_at(place, f"Once that run has ended, remove the accepted rows again{kept}.", *statements)


def _why_empty(diagnosis: Diagnosis) -> str | None:
    write = diagnosis.inputs.spec.write
    if diagnosis.has_restarted:
        return "The rows from before the source started again would be mixed with the new, or overwritten."
    if write is Write.APPEND or (write is Write.SCD2 and not diagnosis.scope.marks_current):
        return "Under Append, a reset copies every row again and duplicates them."
    return None


def _reset_call(diagnosis: Diagnosis) -> str:
    workspaces = {source.workspace_id for source in diagnosis.config.runs if source.type == "fabric"}
    workspace = workspaces.pop() if len(workspaces) == 1 else "WORKSPACE_ID"
    item = diagnosis.inputs.job.item_id or "COPY_JOB_ID"
    url = f"{_API}/v1/workspaces/{workspace}/copyJobs/{item}/resetCopyJob"
    # Never all entities: another of the job's tables may append.
    body = {"resetAllCopyJobEntities": False, "copyJobEntitiesToReset": [{"copyJobEntityId": "ACTIVITY_ID"}]}
    return shlex.join(
        ["az", "rest", "--method", "post", "--resource", _API, "--url", url, "--body", json.dumps(body)]
    )
