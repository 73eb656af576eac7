"""Files are written and moved while they are compared. That is no fault of theirs."""

from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from checks.findings import Unreadable
from checks.rows.reloads import writing_until
from checks.run_evidence import RunEvidence
from checks.tables import FileSet
from copywatch.watch.inputs import Inputs
from copywatch.watch.sides import Skipped

T = TypeVar("T")
_JUST_WRITTEN = timedelta(minutes=5)


def despite_traffic(inputs: Inputs, compare: Callable[[], T], *, is_retry: bool = False) -> T:
    failure = None
    try:
        outcome = compare()
    except Unreadable as error:
        if error.connection:
            raise
        failure = error
    suspects = {side: files for side, files in inputs.sides.files.items() if failure or files.faults}
    changed = [side for side, files in suspects.items() if set(files.listed) - set(files.list_again())]
    if changed and not is_retry and not inputs.options.listener:  # A listener would hear of each row twice.
        for side in changed:
            inputs.sides.forget(side)
        return despite_traffic(inputs, compare, is_retry=True)
    faulty = {side: files for side, files in suspects.items() if files.faults}
    if faulty and all(_are_being_written(inputs, side, files) for side, files in faulty.items()):
        raise Skipped("Not compared: a file is still being written.")
    if failure:
        raise failure
    return outcome


def _are_being_written(inputs: Inputs, side: str, files: FileSet) -> bool:
    now, runs = inputs.now, inputs.runs
    oldest = min(files.listed[place].modified for place in files.faults)
    is_running = runs and now < writing_until(RunEvidence(runs, now), inputs.spec)
    if side == "destination" and runs and is_running and oldest >= runs.latest.started_at:
        return True
    return inputs.may_wait and abs(now - oldest) < _JUST_WRITTEN
