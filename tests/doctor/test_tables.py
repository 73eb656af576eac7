import shutil

import pytest

from checks.findings import Unreadable
from copywatch.config.connections import DeltaConnection
from copywatch.engines.delta.engine import Delta
from tests.support.loopback import JsonServer, Reply
from tests.support.watched import at, numbered


@pytest.fixture
def copy(watch):
    copy = watch()
    copy.fill(numbered(3), numbered(3))
    return copy


@pytest.mark.parametrize("name", ["postgres", "duckdb", "delta"])
@pytest.mark.parametrize(
    ("extra", "said"),
    [([], "READY"), ([(1, at(9))], "(id) is not unique"), ([(None, at(9))], "READY")],
)
def test_a_key_that_nothing_enforces_is_tried_on_the_rows(watch, doctor, name, extra, said):
    copy = watch(name)
    copy.fill(numbered(3) + extra, numbered(3))
    outcome = doctor(copy.config)
    assert said in outcome.stdout
    assert outcome.exit_code == (0 if said == "READY" else 3)


def test_keys_that_differ_in_one_part_or_in_letter_case_are_unique(watch, doctor):
    copy = watch()
    rows = [("a", at(1)), ("A", at(1)), ("a", at(2))]
    copy.fill(rows, rows, {"id": "text", "changed": "timestamp"})
    copy.table["key"] = ["id", "changed"]
    assert doctor(copy.config).exit_code == 0


@pytest.mark.parametrize(
    ("setting", "exit_code", "said"),
    [
        ({"key": None}, 0, "NOTE     key  Compared by whole rows: the source has no primary key."),
        ({"key": "none"}, 0, "NOTE     key  Compared by count only"),
        ({"key": ["idd"]}, 3, "Did you mean 'id'?"),
        ({"watermark": "chnged"}, 3, "no column chnged, which `watermark` names"),
        ({"columns": {"id": "nr"}}, 3, "no column for the key column id"),
        ({"columns": {"gone": "id2"}}, 3, "source has no column gone, which `columns` names"),
        ({"audit_column": "loaded"}, 3, "destination has no column loaded"),
        ({"write": "scd2", "current_column": "now"}, 3, "destination has no column now"),
        ({"deleted_column": "gone"}, 3, "no column gone, which `deleted_column` names"),
        ({"window": {"column": "day", "last": "9d"}}, 3, "no column day, which `window` names"),
        ({"window": {"column": "id", "last": "9d"}}, 3, "The `window` does not fit its column id"),
        ({"partition": {"column": "tenant", "copies": 4}}, 3, "no column tenant"),
        ({"where": "regio = 'EU'"}, 3, "regio"),
        ({"where": "id < 0"}, 0, "No row matches `where`."),
        ({"where": "true; DROP TABLE src"}, 3, "more than one statement"),
        ({"source": {"query": "SELECT * FROM nowhere"}}, 3, "nowhere"),
        ({"destination": "main.dts"}, 3, "Did you mean 'main.dst'?"),
    ],
)
def test_what_the_config_names_is_held_against_the_tables(copy, doctor, setting, exit_code, said):
    copy.table.update(setting)
    copy.job["tables"] = [{name: value for name, value in copy.table.items() if value}]
    outcome = doctor(copy.config)
    assert said in outcome.stdout
    assert outcome.exit_code == exit_code


def test_a_watermark_that_is_not_copied_is_a_warning(copy, doctor):
    copy.destination.write("dst", {"id": "bigint"}, [(1,)])
    outcome = doctor(copy.config)
    assert (outcome.exit_code, "proved only by waiting" in outcome.stdout) == (0, True)


def test_a_delta_table_whose_log_outlives_its_files_fails(watch, doctor):
    copy = watch("duckdb", "delta")
    copy.fill(numbered(3), numbered(3))
    for file in copy.destination.folder("dst").glob("*.parquet"):
        file.unlink()
    assert doctor(copy.config).exit_code == 3


def test_a_lake_that_refuses_its_credential_is_one_fault(copy, doctor):
    with JsonServer() as lake:
        lake.answer = lambda _: Reply(403)
        options = {
            "account_name": "acct",
            "bearer_token": "s3cret",
            "endpoint": lake.url,
            "allow_http": "true",
        }
        copy.config["connections"]["to"] = {"type": "delta", "path": "az://lake", "storage_options": options}
        copy.job["tables"].append(copy.table | {"destination": "other"})
        page = doctor(copy.config).stdout
    assert (page.count("FAILED"), "credential in `storage_options`" in page) == (1, True), page
    assert "s3cret" not in page


def test_onelake_needs_contributor_and_both_tenant_settings():
    lake = DeltaConnection(type="delta", path="abfss://w@onelake.dfs.fabric.microsoft.com/i/Tables")
    advice = Delta().access("lake", lake).shut_out(Unreadable("403 Forbidden", connection="lake"), []).advice
    assert all(words in advice for words in ("ReadAll", "external to Fabric", "Fabric public APIs"))


def test_a_dead_side_leaves_the_other_tried(watch, doctor):
    copy = watch("duckdb", "delta")
    copy.fill(numbered(3), numbered(3))
    shutil.rmtree(copy.destination.path)
    copy.table["watermark"] = "absent"
    page = doctor(copy.config).stdout
    assert "does not exist" in page
    assert "no column absent" in page


def test_a_selection_leaves_other_tables_alone(copy, doctor):
    copy.job["tables"].append({"source": "absent", "destination": "absent"})
    assert doctor(copy.config).exit_code == 3
    assert doctor(copy.config, "--table", "dst").exit_code == 0
    assert doctor(copy.config, "--job", "jbo").exit_code == 2


def test_a_connection_is_left_alone_in_its_quiet_hours(copy, doctor):
    copy.config["connections"]["from"] |= {"path": "absent", "quiet_hours": ["00:00-12:00", "12:00-00:00"]}
    outcome = doctor(copy.config)
    assert (outcome.exit_code, "quiet hours" in outcome.stdout) == (0, True)


def test_names_stay_text_on_the_page(copy, doctor):
    copy.job["name"] = "[bold]x\x1b[2J"
    copy.table["key"] = "none"
    assert "[bold]x\\x1b[2J / dst" in doctor(copy.config).stdout


def test_a_bad_config_exits_2(doctor):
    assert doctor({"jobs": [{"name": "job", "destination": "absent"}]}).exit_code == 2
