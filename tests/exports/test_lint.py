import pytest

from tests.exports.builders import (
    activity,
    column,
    copy_job,
    copy_step,
    export,
    external,
    item,
    pipeline,
    schedule,
    step,
)

MODIFIED = column("modified", "datetime2")
ORDERS = "dbo.orders"


def merge(watermark=MODIFIED, keys=("id",), **more):
    return activity(write="Upsert", keys=list(keys), watermark=watermark, **more)


def test_a_sound_job_has_no_findings(tmp_path, lint):
    conversion = {"typeConversion": {"allowDataTruncation": True}}
    export(tmp_path, copy_job(merge(typeConversionSettings=conversion)), schedules=[schedule()])
    assert lint() == []


@pytest.mark.parametrize(
    ("copy", "reason", "severity", "name"),
    [
        (merge(keys=["MODIFIED"]), "merge_on_watermark", "warning", "modified"),
        (merge(keys=["id", "modified"]), "merge_on_watermark", "warning", "modified"),
        (
            merge(keys=["at"], mappings=[(MODIFIED, column("at"))]),
            "merge_on_watermark",
            "warning",
            "modified",
        ),
        (merge(column("version_no", "int"), ["version_no"]), "merge_on_watermark", "warning", "version_no"),
        (merge(column("id", "int")), "merge_on_watermark", "note", "id"),
        (activity(write="Overwrite", watermark=MODIFIED), "incremental_overwrite", "warning", None),
        (activity(write="Overwrite", changes={}), "incremental_overwrite", "warning", None),
        (activity(watermark=MODIFIED), "append_of_updates", "warning", "modified"),
        (activity(write=None, watermark=column("rv", "timestamp")), "append_of_updates", "warning", "rv"),
        (activity(changes={}), "append_of_updates", "warning", None),
        (activity(watermark=column("credited", "datetime2")), "append_of_updates", "note", "credited"),
        (activity(), "append_of_full_copy", "note", None),
        (merge(changes={"nullWatermarkBehavior": "Skip"}), "null_watermarks_skipped", "warning", "modified"),
        (merge(column("day", "date", type="DateTime")), "coarse_watermark", "warning", "day"),
        (merge(column("day", type="Date")), "coarse_watermark", "warning", "day"),
        (merge(column("at", "smalldatetime")), "coarse_watermark", "warning", "at"),
        (merge(column("at", "datetime2", precision=0)), "coarse_watermark", "warning", "at"),
        (merge(column("at", "datetime2", precision=19, scale=0)), "coarse_watermark", "warning", "at"),
        (merge(column("at", "datetime")), "coarse_watermark", "note", "at"),
        (merge(enableSkipIncompatibleRow=True), "incompatible_rows_skipped", "warning", None),
    ],
)
def test_each_risk_is_found_alone(tmp_path, lint, copy, reason, severity, name):
    export(tmp_path, copy_job(copy))
    assert lint() == [(reason, severity, ORDERS, name)]


@pytest.mark.parametrize(
    "copy",
    [
        activity(write="Overwrite"),
        activity(watermark=column("id", "bigint")),
        activity(watermark=column("created_at", "datetime2")),
        activity(write="SCD2", keys=["id"], changes={}),
    ],
)
def test_a_mode_that_suits_the_source_is_no_risk(tmp_path, lint, copy):
    export(tmp_path, copy_job(copy))
    assert lint() == []


def test_a_pipeline_that_skips_rows_is_found_inside_a_loop(tmp_path, lint):
    copy = copy_step(sink={"tableActionOption": "Overwrite"}, enableSkipIncompatibleRow=True)
    export(tmp_path, pipeline(step("ForEach", activities=[copy])))
    assert lint() == [("incompatible_rows_skipped", "warning", "orders", None)]


@pytest.mark.parametrize(("second", "severity"), [("orders", "note"), ("returns", "warning")])
def test_overwriting_a_table_twice_is_a_warning_where_the_sources_differ(tmp_path, lint, second, severity):
    export(
        tmp_path, copy_job(*(activity(name, into="orders", write="Overwrite") for name in ("orders", second)))
    )
    assert lint() == [("table_written_twice", severity, ORDERS, None)]


SQL, POSTGRES, ORACLE = external(), external("PostgreSqlTable"), external("OracleTable")
LAKE, WAREHOUSE = item(), item("DataWarehouseTable")


def typed(physical=None, *sizes, **more):
    return column("c", physical, **dict(zip(("precision", "scale"), sizes, strict=False)), **more)


@pytest.mark.parametrize(
    ("source", "old", "destination", "new", "severity"),
    [
        (SQL, typed("bigint"), LAKE, typed("integer"), "warning"),
        (SQL, typed("decimal", 18, 4), LAKE, typed("decimal", 18, 2), "warning"),
        (SQL, typed("decimal", 18, 2), LAKE, typed("long"), "warning"),
        (SQL, typed("float"), LAKE, typed("float"), "warning"),
        (SQL, typed("datetime2"), LAKE, typed("date"), "warning"),
        (SQL, typed("datetime2", 7), WAREHOUSE, typed("datetime2", 0), "warning"),
        (SQL, typed("nvarchar", length="200"), WAREHOUSE, typed("varchar", length="50"), "warning"),
        (SQL, typed("nvarchar", length="MAX"), WAREHOUSE, typed("varchar", length="8000"), "warning"),
        (LAKE, typed("string"), WAREHOUSE, typed("varchar", length="50"), "warning"),
        (POSTGRES, typed("numeric"), LAKE, typed("decimal", 38, 18), "warning"),
        (ORACLE, typed("NUMBER", type="Int64"), LAKE, typed("integer"), "warning"),
        (SQL, typed(type="Int64"), LAKE, typed(type="Int32"), "warning"),
        (LAKE, typed("string"), WAREHOUSE, typed("varchar", length="8000"), "note"),
        (POSTGRES, typed("character varying"), WAREHOUSE, typed("varchar", length="50"), "note"),
        (SQL, typed("int"), LAKE, typed("long"), None),
        (SQL, typed("tinyint"), LAKE, typed("short"), None),
        (SQL, typed("money", 19, 4), LAKE, typed("decimal", 38, 18), None),
        (SQL, typed("decimal", 38, 6), LAKE, typed("decimal"), None),
        (SQL, typed("datetime2", 7), LAKE, typed("timestamp"), None),
        (SQL, typed("datetime"), WAREHOUSE, typed("datetime2", 6), None),
        (SQL, typed("uniqueidentifier"), LAKE, typed("string"), None),
        (SQL, typed("timestamp"), LAKE, typed("binary"), None),
        (SQL, typed("nvarchar", length="50"), WAREHOUSE, typed("varchar", length="8000"), None),
        (SQL, typed("nvarchar", length="MAX"), WAREHOUSE, typed("varchar", length="MAX"), None),
        (LAKE, typed("timestamp"), WAREHOUSE, typed("datetime2", 6), None),
        (LAKE, typed("double"), WAREHOUSE, typed("float"), None),
        (ORACLE, typed("DATE", type="DateTime"), LAKE, typed("timestamp"), None),
        (external(), typed("OrderNumber", type="Int64"), LAKE, typed("integer"), "warning"),
        (external(), typed("OrderNumber", type="Int32"), LAKE, typed("integer"), None),
    ],
)
def test_a_mapping_is_a_risk_only_where_it_narrows(tmp_path, lint, source, old, destination, new, severity):
    copy = activity(write="Overwrite", mappings=[(old, new | {"name": "renamed"})])
    export(tmp_path, copy_job(copy, source=source, destination=destination))
    assert lint() == ([("narrowing_mapping", severity, ORDERS, "c")] if severity else [])


def test_giving_types_to_a_text_file_is_not_narrowing(tmp_path, lint):
    mapping = (typed("String", type="String"), typed("integer"))
    copy = activity({"location": {}}, into="orders", mappings=[mapping])
    export(tmp_path, copy_job(copy, source=external("DelimitedText")))
    assert lint() == []


def test_doubtful_columns_share_a_note_and_hide_no_warning(tmp_path, cli):
    texts = [(column(name, "string"), column(name, "varchar", length="8000")) for name in "xyz"]
    copy = activity(write="Overwrite", mappings=[*texts, (typed("long"), typed("int"))])
    export(tmp_path, copy_job(copy, source=LAKE, destination=WAREHOUSE))
    warning, note = cli("lint", tmp_path, "--format", "json").json["findings"]
    assert (warning["severity"], warning["column"]) == ("warning", "c")
    assert (note["severity"], note["column"], note["evidence"]["other_columns"]) == ("note", "x", ["y", "z"])


def test_narrowing_is_not_silent_where_truncation_is_off(tmp_path, lint):
    conversion = {"typeConversion": {"allowDataTruncation": False}}
    export(
        tmp_path,
        copy_job(merge(mappings=[(typed("bigint"), typed("integer"))], typeConversionSettings=conversion)),
    )
    assert lint() == []


@pytest.mark.parametrize(
    ("schedules", "reasons"),
    [
        ([], []),
        ([schedule(enabled=False)], ["schedule_disabled"]),
        ([schedule(ends="2026-03-02T06:59:59.9999999")] * 3, ["schedule_expired"]),
        ([schedule(ends="2026-03-02T07:00:01")], []),
        ([schedule(enabled=False), schedule(ends="2020-01-01T00:00:00Z"), schedule()], []),
    ],
)
def test_a_job_is_stopped_only_when_no_schedule_is_live(tmp_path, lint, schedules, reasons):
    export(tmp_path, copy_job(merge()), schedules=schedules)
    assert lint() == [(reason, "warning", None, None) for reason in reasons]


def test_a_scheduled_pipeline_makes_up_for_the_jobs_own_schedule(tmp_path, lint):
    export(tmp_path, copy_job(merge()), logical_id="job", schedules=[schedule(enabled=False)])
    export(tmp_path, pipeline(step("InvokeCopyJob", copyJobId="job")), "runner", schedules=[schedule()])
    assert lint() == []


def test_strict_fails_on_a_warning_but_not_on_a_note(tmp_path, cli):
    noted = export(tmp_path, copy_job(activity()), "noted")
    risky = export(tmp_path, copy_job(merge(keys=["modified"])), "risky")
    assert cli("lint", noted, "--strict").exit_code == 0
    lenient, strict = cli("lint", risky), cli("lint", risky, "--strict", "--format", "json")
    assert (lenient.exit_code, strict.exit_code, strict.json["status"]) == (0, 1, "failing")
    assert "risky / dbo.orders" in lenient.stdout
    assert "primary key" in lenient.stdout


def test_a_finding_tells_jobs_of_one_name_apart(tmp_path, cli):
    export(tmp_path, copy_job(merge()), folder="test")
    risky = export(tmp_path, copy_job(merge(keys=["modified"])), folder="live")
    [finding] = cli("lint", tmp_path, "--format", "json").json["findings"]
    assert finding["job"] == "sales"
    assert str(risky) in finding["advice"]


def test_cdc_mixed_with_a_watermark_is_a_warning(tmp_path, lint):
    captured = activity("lines", write="Upsert", keys=["id"], changes={})
    export(tmp_path, copy_job(captured), "alone")
    export(tmp_path, copy_job(captured, merge()))
    assert lint() == [("mixed_cdc", "warning", None, None)]
