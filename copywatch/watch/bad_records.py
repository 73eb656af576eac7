"""How a record that is damaged or too large is reported."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from checks.findings import Finding, Unreadable, Verdict
from checks.incidents import Observation, Subject
from copywatch.base.errors import BadRecord
from copywatch.context import Context

BAD_RECORD = "bad_record"


def failure_of(fault: BadRecord, job: str | None = None, table: str | None = None) -> Finding:
    return replace(Unreadable(fault.cause, fault.advice).finding(job, table), reason=BAD_RECORD)


def tell(context: Context, subject: Subject, findings: Iterable[Finding]) -> None:
    with suppress(BadRecord):  # The incident's own record is the bad one.
        context.observe(Observation(subject, Verdict(tuple(findings))))
