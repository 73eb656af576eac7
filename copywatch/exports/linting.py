"""The result of `copywatch lint`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from checks.definitions.model import Definition
from checks.definitions.risks import job_risks
from checks.findings import Finding, Severity, Unreadable
from copywatch.base.result import Checked, Result
from copywatch.exports.items import Exports


def lint_exports(exports: Exports, now: datetime, *, strict: bool) -> Result:
    namesakes = Counter(job.name for job in exports.definitions)
    findings: list[Finding] = []
    for risk in job_risks(exports.definitions, now):
        where = f" It is in {risk.evidence['export']}." if namesakes[risk.job or ""] > 1 else ""
        severity = Severity.FAILING if strict and risk.severity is Severity.WARNING else risk.severity
        findings.append(replace(risk, severity=severity, advice=risk.advice + where))
    findings += (Unreadable(unread.message).finding(unread.name) for unread in exports.unread)
    checked = (look for job in exports.definitions for look in _looked_at(job))
    return Result(now, tuple(findings), checked=tuple(checked))


def _looked_at(job: Definition) -> Iterator[Checked]:
    remarks = {
        "It has no copy activity of its own.": not job.copies,
        "Deactivated activities are left out.": bool(job.inactive),
        "A write mode is an expression, or is not known.": any(not copy.write for copy in job.copies),
    }
    yield Checked(job.name, None, tuple(remark for remark, holds in remarks.items() if holds))
    tables = dict.fromkeys(copy.destination.name for copy in job.copies)
    yield from (Checked(job.name, table) for table in tables if table)
