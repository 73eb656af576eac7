"""A result for CI: one case for each table, and one for each job's runs."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from checks.findings import Finding, Severity
from copywatch.base.result import Checked, Delivery, Result
from copywatch.reports.carried import carried_over
from copywatch.reports.plain import first_keys, instant, printable

_OUTCOMES = {Severity.FAILING: "failure", Severity.UNKNOWN: "error"}

_Name = tuple[str, str]


def as_junit(result: Result) -> str:
    """ASCII only, so that the declared encoding holds whatever the console's."""
    looks: dict[_Name, list[Checked]] = defaultdict(list)
    for checked in result.checked:
        looks[checked.job, checked.table or checked.job].append(checked)
    findings: dict[_Name, list[Finding]] = defaultdict(list)
    for group in (result.findings, *carried_over(result).values()):
        for finding in group:
            findings[_name(finding)].append(finding)

    suite = Element("testsuite", name="copywatch", timestamp=instant(result.checked_at).removesuffix("Z"))
    suite.extend([_case(name, looks[name], findings[name]) for name in dict.fromkeys((*looks, *findings))])
    suite.extend(_unsent(delivery) for delivery in result.deliveries if delivery.has_failed)
    totals = {
        "tests": str(len(suite)),
        "failures": str(len(suite.findall("*/failure"))),
        "errors": str(len(suite.findall("*/error"))),
        "time": f"{sum(checked.seconds for checked in result.checked):.3f}",
    }
    suite.attrib.update(totals, skipped=str(len(suite.findall("*/skipped"))))
    root = Element("testsuites", totals)
    root.append(suite)
    indent(root)
    document = tostring(root, encoding="unicode").encode("ascii", "xmlcharrefreplace").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}'


def _unsent(delivery: Delivery) -> Element:
    case = Element(
        "testcase", classname="copywatch", name=printable(f"alerts to {delivery.channel}"), time="0.000"
    )
    SubElement(case, "error", type="not_sent", message=printable(str(delivery.error)))
    return case


def _name(finding: Finding) -> _Name:
    if finding.job:
        return finding.job, finding.table or finding.job
    return "copywatch", f"connection {finding.connection}" if finding.connection else finding.kind.value


def _case(name: _Name, looks: list[Checked], findings: list[Finding]) -> Element:
    seconds = sum(look.seconds for look in looks)
    case = Element("testcase", classname=printable(name[0]), name=printable(name[1]), time=f"{seconds:.3f}")
    findings = sorted(findings, key=lambda finding: -finding.severity.rank)
    remarks = [printable(remark) for look in looks for remark in look.remarks]
    standings = [look.standing for look in looks if look.standing]
    stands = [printable(standing.sentence) for standing in standings]
    said = "\n\n".join([*map(_described, findings), *stands, *remarks])
    if findings and (outcome := _OUTCOMES.get(findings[0].severity)):
        worst = findings[0]
        SubElement(case, outcome, type=worst.kind.value, message=printable(worst.summary)).text = said
        return case
    if looks and all(look.skipped for look in looks):
        SubElement(case, "skipped", message=" ".join(remarks))
    elif any(look.is_unconfirmed for look in looks) or not all(each.is_watched for each in standings):
        SubElement(case, "skipped", message=" ".join(stands))
    if said:
        SubElement(case, "system-out").text = said
    return case


def _described(finding: Finding) -> str:
    lines = {
        f"{finding.severity} {finding.kind}": finding.summary,
        "Column": finding.column,
        "Run": finding.run_id,
        "Keys": first_keys(finding),
        "Cause": finding.cause,
        "Next step": finding.advice,
    }
    return "\n".join(f"{label}: {printable(text)}" for label, text in lines.items() if text)
