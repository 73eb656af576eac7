import pytest

from copywatch.config.connections import DeltaConnection, FilesConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.delta.lake import Lake
from tests.exports.builders import LAKE
from tests.support.fabric_server import WORKSPACE
from tests.support.watched import numbered

HOST = "onelake.dfs.fabric.microsoft.com"
TABLES = f"abfss://{WORKSPACE}@{HOST}/{LAKE}/Tables"


def connection(path):
    return DeltaConnection(type="delta", path=path)


@pytest.mark.parametrize(
    ("pasted", "path"),
    [
        (f"https://{HOST}/{WORKSPACE}/{LAKE}/Tables/", TABLES),
        (f"https://onelake.blob.fabric.microsoft.com/{WORKSPACE}/{LAKE}", TABLES),
        (
            f"https://westus-{HOST}/Sales/a.Lakehouse/Tables",
            f"abfss://Sales@westus-{HOST}/a.Lakehouse/Tables",
        ),
        (TABLES, TABLES),
        (f" {TABLES}/ ", TABLES),
        (f"https://app.fabric.microsoft.com/groups/{WORKSPACE}/lakehouses/{LAKE}?experience=fabric", TABLES),
    ],
)
def test_a_path_may_be_pasted_as_fabric_gives_it(pasted, path):
    assert connection(pasted).path == path


@pytest.mark.parametrize(
    "path", [f"abfss://Sales@{HOST}/{LAKE}/Tables", f"https://{HOST}/{WORKSPACE}/a.Lakehouse/Tables"]
)
def test_a_name_with_a_guid_is_refused(path):
    with pytest.raises(ValueError, match="mixes a name with a GUID"):
        connection(path)


@pytest.mark.parametrize(("name", "folders"), [("dbo.a", ["dbo/a", "a"]), ("hr.a", ["hr/a"])])
def test_only_dbo_may_be_absent_in_onelake(name, folders):
    found = Lake("lake", connection(TABLES)).locations(TableRef.model_validate(name))
    assert list(found) == [f"{TABLES}/{folder}" for folder in folders]


def test_files_are_looked_for_under_files():
    files = FilesConnection(type="files", path=f"https://{HOST}/{WORKSPACE}/{LAKE}")
    assert files.path == TABLES.replace("Tables", "Files")


def test_dbo_is_found_in_a_lake_without_schemas_and_not_printed(watch):
    copy = watch("duckdb", "delta")
    copy.table["destination"] = "dbo.dst"
    copy.fill(numbered(3), numbered(2, first=2))
    (incident,) = copy.check().incidents
    plan = copy.command("repair", incident["id"]).stdout
    assert "MERGE INTO `dst`" in plan
