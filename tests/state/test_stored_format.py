import zlib
from datetime import UTC, datetime
from pathlib import Path

from checks.findings import Kind, Severity
from checks.incidents import Reason, Scope, Subject
from copywatch.state.catalogue import State


def test_an_incident_stored_in_format_1_still_opens(store):
    """The sample stands for users' state. If this fails, change the code and not the sample."""
    key = "('table', 'crm_to_lake', 'dim_customer', None)"
    store.put("case", key, zlib.compress((Path(__file__).parent / "case_format_1.json").read_bytes()), None)
    book = State(store).incidents

    incident = book.current(Subject(Scope.TABLE, "crm_to_lake", "dim_customer"))

    assert (incident.severity, incident.opened_at) == (Severity.FAILING, datetime(2026, 3, 2, 7, tzinfo=UTC))
    finding = incident.problems[0].finding
    assert (finding.kind, finding.count, finding.keys) == (Kind.ROWS_MISSING, 2, ((17,), (42,)))
    assert [(alert.reason, alert.channels) for alert in book.cases.get(key).outbox] == [
        (Reason.OPENED, ("teams",))
    ]
