"""The pages that list things list what the code has."""

import json
import re
from datetime import UTC, datetime

from checks.findings import Finding, Kind, Severity, Verdict
from checks.incidents import Observation, Scope, Subject, advance
from checks.rows.cause_words import Cause
from copywatch.base.result import Checked, Delivery, Result
from copywatch.base.standing import Standing, TableStanding
from copywatch.reports.json import as_json
from tests.docs.pages import blocks, rows, spans, text


def first_column(page, heading):
    return {first.strip("`") for first, *_ in rows(page, heading) if first}


def fields(document):
    return {name: set(value[0]) if isinstance(value, list) else None for name, value in document.items()}


def test_findings_has_every_kind_severity_and_cause():
    assert first_column("docs/findings.md", "Kind") == set(Kind)
    assert first_column("docs/findings.md", "Severity") == set(Severity)
    # An unfinished run is only ever mentioned beside the likeliest cause.
    reasons = {*Cause, Kind.TYPE_NARROWED} - {"unfinished_run"}
    assert first_column("docs/findings.md", "`reason`") == reasons


def test_the_json_example_has_the_fields_of_a_real_result():
    now = datetime(2026, 3, 2, tzinfo=UTC)
    finding = Finding(kind=Kind.ROWS_MISSING, severity=Severity.FAILING, job="j", summary="Lost.")
    incident = advance(None, Observation(Subject(Scope.TABLE, "j"), Verdict((finding,))), now).incident
    look = Checked("j", "t", standing=TableStanding(standing=Standing.LOST, now=now))
    result = Result(now, (finding,), (incident,), (look,), (Delivery("teams", 1, 0),))
    (example,) = blocks("docs/commands.md", "json")
    assert fields(json.loads(example.text)) == fields(json.loads(as_json(result)))


def test_the_public_surface_names_every_function_and_route():
    source = text("function_app.py")
    routes = [f"/api/{route}" for route in re.findall(r'route="(\w+)"', source)]
    assert routes
    assert {*re.findall(r"def (\w+)\(", source), *routes} - set(spans("docs/architecture.md")) == set()
