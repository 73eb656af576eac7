import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from checks.runs import Partition, Run, RunStatus
from copywatch.base.errors import UsageError
from copywatch.runs.file import read_runs
from copywatch.runs.polling import poll_sources

RECORD = {"job": "Größe", "run_id": "17", "status": "succeeded", "started_at": "2025-03-02T06:00:00Z"}
START = datetime(2025, 3, 2, 6, tzinfo=UTC)
RUN = Run(job="Größe", run_id="17", status=RunStatus.SUCCEEDED, started_at=START)
SOURCE = {"type": "file", "path": "runs.jsonl"}


def line(**changes):
    return json.dumps(RECORD | changes, ensure_ascii=False) + "\n"


@pytest.fixture
def write(tmp_path):
    def to_file(content, encoding="utf-8"):
        path = tmp_path / "runs.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return to_file


def test_an_absent_count_is_unknown_and_the_rest_is_read(write):
    text = line(rows_read=0, table="t", partitions=[{"Rows": 6, "seconds": "4.5"}], comment={"a": 1})
    [run] = read_runs(write(text))
    assert (run.rows_read, run.rows_written, run.table) == (0, None, "t")
    assert run.partitions == (Partition(6, 4.5),)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(write, encoding, newline):
    text = f"\n{line()}  \n\ufeff{line()}".rstrip().replace("\n", newline)
    assert read_runs(write(text, encoding)) == [RUN, RUN]


def test_keys_match_in_any_case_and_an_id_may_be_a_number(write):
    record = {"JOB": " Größe ", "RunId": 17, "Status": "Completed", "Started At": "2025-03-02 06:00"}
    assert read_runs(write(json.dumps(record))) == [RUN]


@pytest.mark.parametrize(
    ("typed", "status"),
    [("FAILED", "failed"), ("InProgress", "running"), ("In progress", "running"), ("Canceled", "cancelled")],
)
def test_a_status_may_be_spelt_as_fabric_does(write, typed, status):
    assert read_runs(write(line(status=typed)))[0].status == status


@pytest.mark.parametrize(
    "typed",
    [
        "2025-03-02T06:00:00.0000000",
        "2025-03-02 07:00:00+01:00",
        "2025-03-02t06:00:00z",
        "2025-03-02 06:00:00 UTC",
        "2025/03/02 06:00:00",
        "Sun, 02 Mar 2025 06:00:00 GMT",
        "March 2, 2025 6:00 AM",
        "/Date(1740895200000)/",
        1740895200,
        1740895200000,
    ],
)
def test_a_time_may_be_spelt_in_any_clear_way(write, typed):
    assert read_runs(write(line(started_at=typed))) == [RUN]


@pytest.mark.parametrize("typed", ["1200", 1200.0, " 1,200 ", "1200.0", "1.2e3"])
def test_a_count_may_be_text_or_a_float(write, typed):
    assert repr(read_runs(write(line(rows_read=typed)))[0].rows_read) == "1200"


def test_blank_values_are_unknown(write):
    text = line(rows_read="", retries=float("nan"), table="", error=None, ended_at="0001-01-01T00:00:00")
    assert read_runs(write(text)) == [RUN]


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (line(started_at="02/03/2025 06:00"), "'02/03/2025 06:00' is ambiguous"),
        (line(started_at="2025-03-02 06:00 CST"), "is not a time"),
        (line(started_at="06:00"), "is not a time"),
        (line(started_at="9999-12-31T23:59:59-05:00"), "too far ahead"),
        (line(ended_at="2025-03-02T05:00:00Z"), "`ended_at` is before"),
        (line(status="suceeded"), "Did you mean 'succeeded'"),
        (line(rows_read="1.200"), "ambiguous"),
        (line(rows_read=-1), "`rows_read`: -1 is not a number from 0 up"),
        (line(rows_read=True), "not a number"),
        (line(rows_read=10**400), "not a number"),
        (line(rows_read=1.5), "not a whole number"),
        (line(partitions=[3]), "not a list of partitions"),
        (line(job=None, run_id=""), "No value for `job`, `run_id`"),
        (line(Status="failed"), "`status` is given twice"),
        (line(job=["a"]), "is not text"),
        (f"[{line().strip()}]", "not a JSON object"),
        ('{"job": "a", ', "not valid JSON"),
        ('{"a":' * 5000, "nests over 200 levels"),
        (line(error="x" * 1_000_000), "over 1,000,000 characters"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_line_is_refused_with_its_place_and_cause(write, bad, said):
    with pytest.raises(UsageError, match=r"runs\.jsonl, line 3: ") as refusal:
        read_runs(write(f"{line()}\n{bad}"))
    assert said in str(refusal.value)


def test_a_name_in_a_windows_code_page_is_refused_not_misread(write):
    with pytest.raises(UsageError, match="Save the file as UTF-8"):
        read_runs(write(line(), "cp1252"))


def test_too_many_lines_are_refused(write, monkeypatch):
    monkeypatch.setattr("copywatch.runs.file.MOST_LINES", 2)
    with pytest.raises(UsageError, match="over 2 lines"):
        read_runs(write(line() * 3))


def test_a_poll_reports_a_bad_line_and_keeps_the_good_ones(write, poll):
    write(line() + '{"job": \n' + line())
    result = poll(SOURCE)
    assert result.runs == (RUN, RUN)
    assert "line 2" in result.error.cause
    assert result.error.connection == "runs: file"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_last_line_that_is_cut_anywhere_waits_for_the_next_poll(write, poll, encoding):
    first, last = line().encode(encoding), line(rows_read=12, retries=None).strip().encode(encoding)
    with poll.watchdog([SOURCE]) as context:
        for cut in range(len(last)):
            write(first + last[:cut])
            [result] = poll_sources(context)
            assert (result.runs, result.error) == ((RUN,), None), cut


def test_each_poll_gives_the_whole_file_up_to_now(write, poll):
    write(line() + line(run_id="18", started_at="2025-03-11T00:00:00Z"))
    assert poll.runs(SOURCE) == [RUN]
    assert len(poll.runs(SOURCE, poll.now + timedelta(days=1))) == 2


def test_one_failing_source_stops_no_other(write, poll, fabric):
    write(line())
    fabric.items.append({"type": "CopyJob"})
    with poll.watchdog([SOURCE | {"path": "absent.jsonl"}, fabric.source, SOURCE]) as context:
        absent, garbled, good = poll_sources(context)
    assert "absent.jsonl cannot be read" in absent.error.cause
    assert "could not be understood" in garbled.error.cause
    assert (good.source, good.runs, good.error) == ("runs: file-2", (RUN,), None)


def test_a_probe_counts_the_runs(write, poll):
    write(line() * 2)
    assert poll.probe(SOURCE).seen == "runs.jsonl holds 2 runs."


def test_polling_imports_no_client_until_a_source_needs_it():
    code = "import sys, copywatch.runs.polling, copywatch.runs.file; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"azure.core", "requests", "dateutil"} & set(loaded.split())
