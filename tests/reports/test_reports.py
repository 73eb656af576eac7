import io
import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from rich.console import Console

from checks.findings import Unreadable
from copywatch.base.result import Checked, Delivery, Result
from copywatch.reports.json import as_json
from copywatch.reports.junit import as_junit
from copywatch.reports.text import print_result
from tests.support.alerts import START, finding, opened, warning
from tests.support.needs import ROOT

INCIDENT = opened(finding())[0].incident
DEAD = Unreadable("Login failed.", connection="crm")


def shown(result, encoding="utf-8"):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    print_result(result, Console(file=stream, force_terminal=False))
    return stream.buffer.getvalue().decode(encoding)


def test_text_starts_with_the_worst_and_ends_with_the_status():
    said = shown(Result(START, (warning(), finding()), deliveries=(Delivery("teams", 0, 1, "HTTP 500."),)))
    assert said.startswith("FAILING  crm_to_lake / dim_customer  rows_missing")
    assert "teams: HTTP 500. 1 alert is kept" in said
    assert said.splitlines()[-1].startswith("FAILING: 1 failing, 1 warning")


def test_a_dead_connection_and_a_shared_remark_are_said_once():
    names = [f"t{n}" for n in range(200)]
    checked = tuple(Checked("j", name, ("No history.",)) for name in names)
    said = shown(Result(START, tuple(DEAD.finding("j", name) for name in names), checked=checked))
    assert said.count("Login failed.") == said.count("No history.") == 1
    assert "0 of 200 tables checked" in said


def test_two_thousand_findings_stay_readable():
    said = shown(Result(START, tuple(finding(table=f"t{n}", summary=f"{n} lost.") for n in range(2000))))
    assert len(said.splitlines()) < 450
    assert "And 1,850 more" in said


def test_an_open_incident_explains_a_status_with_no_finding():
    assert finding().summary in shown(Result(START, incidents=(INCIDENT,)))
    assert shown(Result(START, (finding(),), (INCIDENT,))).count(finding().summary) == 1
    assert ElementTree.fromstring(as_junit(Result(START, incidents=(INCIDENT,)))).get("failures") == "1"


def test_names_stay_text_on_a_narrow_code_page():
    assert r"[red]\x1b[2J\u8868é" in shown(Result(START, (finding(table="[red]\x1b[2J表é"),)), "cp1252")


def test_json_spells_times_with_z_and_keys_as_lists():
    document = json.loads(as_json(Result(START, (finding(),), (INCIDENT,))))
    assert document["checked_at"] == document["incidents"][0]["opened_at"] == "2026-03-02T07:00:00Z"
    assert (document["status"], document["incidents"][0]["state"]) == ("failing", "open")
    assert document["findings"][0]["keys"] == [["key-17"], ["key-42"]]


@pytest.mark.slow
def test_json_and_delivery_load_neither_rich_nor_requests():
    code = "import sys, copywatch.reports.json, copywatch.alerts.outbox; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"rich", "requests"} & set(loaded)


def test_junit_tells_failures_from_errors_whatever_the_names():
    findings = (finding(table="<\x00\ud800表"), DEAD.finding("j", "b"), warning(table="c"))
    root = ElementTree.fromstring(as_junit(Result(START, findings, checked=(Checked("j", "ok"),))))
    assert [root.get(total) for total in ("tests", "failures", "errors")] == ["4", "1", "1"]
