import json
from datetime import timedelta

import pytest

from tests.exports.builders import (
    LAKE,
    WAREHOUSE,
    activity,
    column,
    copy_job,
    copy_step,
    export,
    expression,
    external,
    item,
    loaded,
    pipeline,
    schedule,
    step,
)

MODIFIED = column("modified", "datetime2")
HOUR = timedelta(hours=1)


def same(*names):
    return [(column(name), column(name)) for name in names]


def test_a_copy_job_becomes_a_job_with_its_table(tmp_path, init):
    mappings = [(column("order_id"), column("id")), (MODIFIED, column("changed"))]
    copy = activity(into="fact", write="Upsert", keys=["id"], watermark=MODIFIED, mappings=mappings)
    export(tmp_path, copy_job(copy), "Sales to lake", folder="other", schedules=[schedule()])
    written = init()
    [job], [table] = written.jobs, written.tables
    assert (job.name, job.timeout, job.every) == ("Sales to lake", 12 * HOUR, HOUR)
    assert (str(table.source), table.name, table.write) == ("dbo.orders", "dbo.fact", "merge")
    assert (table.key, table.watermark) == (("order_id",), "modified")
    assert table.columns == {"order_id": "id", "modified": "changed"}
    assert (table.freshness.within, table.freshness.when) == (2 * HOUR, "changed")
    assert (table.deletes, table.deduplicates) == ("ignored", False)
    for expected in (
        "1 job, 1 table",
        "AZURESQL_SERVER",
        "LAKEHOUSE_PATH",
        "Next: copywatch doctor --config",
    ):
        assert expected in written.said


def test_a_logical_id_is_not_taken_for_the_item_id(tmp_path, init):
    export(tmp_path, copy_job(activity()), logical_id="abc")
    assert init().jobs[0].item_id is None


@pytest.mark.parametrize(
    ("mode", "write"),
    [(None, "append"), ("Overwrite", "overwrite"), ("Merge", "merge"), ("SCD2", "scd2"), ("Novel", "append")],
)
def test_write_modes_and_no_key_where_the_export_has_none(tmp_path, init, mode, write):
    export(tmp_path, copy_job(activity(write=mode)))
    [table] = init().tables
    assert (table.write, table.key, table.freshness) == (write, None, None)


def test_native_cdc_mirrors_deletes(tmp_path, init):
    export(tmp_path, copy_job(activity(write="Upsert", keys=["id"], changes={})))
    [table] = init().tables
    assert (table.watermark, table.deletes, table.deduplicates) == (None, "mirrored", True)


def test_an_audit_column_is_not_a_source_column(tmp_path, init):
    mappings = [*same("id"), (column("loaded"), column("loaded_at"))]
    export(
        tmp_path, copy_job(activity(mappings=mappings, auditColumns=[{"name": "loaded", "value": "$$NOW"}]))
    )
    [table] = init().tables
    assert (table.columns, table.audit_column) == ({"id": "id"}, "loaded_at")


def test_a_merge_on_the_watermark_is_called_out(tmp_path, init):
    export(tmp_path, copy_job(activity(write="Upsert", keys=["modified"], watermark=MODIFIED)))
    assert "merges on its watermark" in init().comments


def test_a_watermark_that_is_not_copied_is_left_out(tmp_path, init):
    export(tmp_path, copy_job(activity(watermark=MODIFIED, mappings=same("id"))))
    written = init()
    assert written.tables[0].watermark is None
    assert "modified is not copied" in written.comments


AWKWARD = [
    *("a.b", 'say "hi"', "it's", "# not a comment", "${HOME}", "$${HOME}", "$", "two\nlines", "a\r\nb"),
    *("null", "no", "none", "~", "007", "1e3", "[x]", '"x"', "{a: b}", "a, b", "*a", "- a", " padded ", "@a"),
    *("back\\slash", "Größe 表 😀", "a\u2028b\x85c", "\x1b[31mred", "\ufeffa", "x" * 256),
]


@pytest.mark.parametrize("name", AWKWARD)
def test_a_name_stays_a_name(tmp_path, init, name):
    dataset = {"schema": name, "table": name}
    copy = activity(dataset, write="Upsert", keys=[name], watermark=column(name), mappings=same(name))
    export(tmp_path, copy_job(copy, source=external(database=name)), name, folder="a")
    export(tmp_path, copy_job(activity(dataset), source=external("SalesforceTable")), name, folder="b")
    written = init()
    table = written.tables[0]
    assert written.jobs[0].name == name
    assert written.config.connections[written.jobs[0].source].database == name
    for side in (table.source, table.destination):
        assert (side.schema_name, side.table) == (name, name)
    assert (table.key, table.watermark, table.columns) == ((name,), name, {name: name})
    assert "\x1b" not in written.said


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM t WHERE a = '${x}' -- #",
        "SELECT a,\n\tb  \n\n# c\n   \nFROM t WHERE a = '${x}'",
        "SELECT '\x07'\nFROM t",
    ],
)
def test_a_query_is_kept_as_written(tmp_path, init, query):
    export(tmp_path, copy_job(activity({"querySettings": {"query": query}}, into="top")))
    assert init().tables[0].source.query == query


def test_jobs_share_a_connection_only_where_it_is_the_same_system(tmp_path, init):
    export(tmp_path, copy_job(activity(), source=external(database="crm")), "a")
    export(tmp_path, pipeline(copy_step(connection="c-2")), "b")
    export(
        tmp_path, copy_job(activity(), source=external(database="crm"), destination=item(item_id="z")), "c"
    )
    export(tmp_path, copy_job(activity(), source=external(database="erp")), "d")
    a, b, c, d = init().jobs
    assert a.source == c.source
    assert len({a.source, b.source, d.source}) == 3
    assert a.destination == b.destination == d.destination != c.destination


def test_what_the_exports_know_needs_no_variable(tmp_path, init):
    (tmp_path / "Gold.Warehouse").mkdir()
    platform = {"metadata": {"displayName": "Gold DW"}, "config": {"logicalId": WAREHOUSE}}
    (tmp_path / "Gold.Warehouse" / ".platform").write_text(json.dumps(platform))
    workspace = "33333333-3333-3333-3333-333333333333"
    warehouse = item("DataWarehouseTable", WAREHOUSE, endPoint="dw.example.net")
    export(tmp_path, copy_job(activity(), source=item(workspace=workspace), destination=warehouse))
    written = init()
    lake, gold = written.config.connections["lakehouse"], written.config.connections["gold_dw"]
    assert lake.path == f"abfss://{workspace}@onelake.dfs.fabric.microsoft.com/{LAKE}/Tables"
    assert (gold.server, gold.database) == ("dw.example.net", "Gold DW")
    assert "environment variables" not in written.said


def test_jobs_of_one_name_are_all_kept(tmp_path, init):
    for folder, name in enumerate(("sales", "Sales", "sales (2)"), start=1):
        export(tmp_path, copy_job(activity()), name, folder=folder)
    written = init()
    assert [job.name for job in written.jobs] == ["sales", "Sales (3)", "sales (2)"]
    assert "item_id" in written.said


def test_two_sources_into_one_table_are_compared_without_its_watermark(tmp_path, init):
    export(tmp_path, copy_job(*(activity(name, into="all", watermark=MODIFIED) for name in ("eu", "us"))))
    tables = [(str(table.source), table.name, table.watermark) for table in init().tables]
    assert tables == [("dbo.eu", "dbo.all", None), ("dbo.us", "dbo.all", None)]


def test_a_table_added_twice_is_listed_once_in_the_mode_that_allows_repeats(tmp_path, init):
    export(tmp_path, copy_job(activity(write="Overwrite"), activity(), activity(write="Overwrite")))
    written = init()
    assert [table.write for table in written.tables] == ["append"]
    assert "several activities: dbo.orders" in written.said


FILES = {"location": {"fileName": "a.csv"}}


@pytest.mark.parametrize(
    ("content", "tables", "reason"),
    [
        (copy_job(activity(), source=external("SalesforceTable")), 1, "Salesforce, which has no reader"),
        (copy_job(activity(FILES, into="orders"), source=item("DelimitedText")), 1, "source is files"),
        (copy_job(activity(into=FILES), destination=item("Parquet")), 0, "destination is files"),
        (pipeline(copy_step(into=expression("@item().name"))), 0, "an expression (@item().name)"),
        (pipeline(copy_step("t_@{pipeline().parameters.x}", into="t")), 1, "name that is an expression"),
        (pipeline(copy_step(source={"sqlReaderQuery": "@item().sql"})), 1, "query that an expression builds"),
        (pipeline(copy_step(source={"sqlReaderStoredProcedureName": "p"})), 1, "a stored procedure"),
        (pipeline(copy_step(connection="@item().connection")), 1, "connection that an expression chooses"),
        (pipeline(copy_step() | {"state": "Inactive"}), 0, "deactivated"),
        (pipeline(step("TridentNotebook")), 0, "no copy activity"),
        ({"properties": {"jobMode": "Batch"}, "activities": []}, 0, "no copy activity"),
    ],
)
def test_what_cannot_be_watched_is_said_and_the_job_is_kept(tmp_path, init, content, tables, reason):
    export(tmp_path, content)
    written = init()
    [job] = written.jobs
    assert (job.name, job.source, len(job.tables)) == ("sales", None, tables)
    assert reason in written.said
    assert reason in written.comments


def test_copies_are_found_in_every_branch_of_a_pipeline(tmp_path, init):
    switch = step("Switch", cases=[{"activities": [copy_step("c")]}], defaultActivities=[copy_step("d")])
    branch = step("IfCondition", ifTrueActivities=[copy_step("a")], ifFalseActivities=[copy_step("b")])
    export(tmp_path, pipeline(step("ForEach", activities=[branch]), step("Until", activities=[switch])))
    [job] = init().jobs
    assert sorted(table.name for table in job.tables) == ["a", "b", "c", "d"]
    assert job.timeout == 1.5 * HOUR


def test_a_pipeline_with_two_sources_becomes_two_jobs(tmp_path, init):
    export(tmp_path, pipeline(copy_step("a"), copy_step("b", connection="@pipeline().libraryVariables.Erp")))
    first, second = init().jobs
    assert [(job.name, job.tables[0].name) for job in (first, second)] == [("sales", "a"), ("sales (2)", "b")]
    assert None is not second.source != first.source


def test_a_pipeline_copy_gives_its_query_keys_and_partitions(tmp_path, init):
    source = {
        "sqlReaderQuery": expression("SELECT * FROM t"),
        "partitionOption": "DynamicRange",
        "partitionSettings": {"partitionColumnName": "tenant"},
    }
    sink = {"tableActionOption": "Upsert", "keyColumns": ["id"]}
    translator = expression("@json(pipeline().parameters.mapping)")
    export(tmp_path, pipeline(copy_step(source=source, sink=sink, parallelCopies=8, translator=translator)))
    [table] = init().tables
    assert (table.source.query, table.write, table.key) == ("SELECT * FROM t", "merge", ("id",))
    assert (table.partition.column, table.partition.copies, table.columns) == ("tenant", 8, {})


@pytest.mark.parametrize(
    ("script", "write"),
    [
        ("TRUNCATE TABLE dbo.orders", "overwrite"),
        ("delete from [Orders];", "overwrite"),
        ("TRUNCATE TABLE orders_log", "append"),
        ("DELETE FROM orders WHERE day = 1", "append"),
    ],
)
def test_a_script_that_empties_the_table_is_an_overwrite(tmp_path, init, script, write):
    export(tmp_path, pipeline(copy_step(sink={"preCopyScript": script, "writeBehavior": "Insert"})))
    assert init().tables[0].write == write


def test_a_pipelines_schedule_counts_for_the_job_that_it_invokes(tmp_path, init):
    export(tmp_path, copy_job(activity()), "a", logical_id="job")
    calls = pipeline(step("InvokeCopyJob", copyJobId="JOB"), step("InvokePipeline", pipelineId="outer"))
    export(tmp_path, calls, "b", logical_id="inner")
    nightly = [schedule("Daily", times=["02:00"])]
    export(
        tmp_path,
        pipeline(step("InvokePipeline", pipelineId="inner")),
        "c",
        logical_id="outer",
        schedules=nightly,
    )
    written = init()
    assert (written.jobs[0].every, written.tables[0].freshness.within) == (24 * HOUR, 48 * HOUR)
    assert "only invokes a" in written.said


WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]


@pytest.mark.parametrize(
    ("schedules", "hours"),
    [
        ([schedule(interval=15)], 0.25),
        ([schedule("Daily", times=["06:00", "08:30"])], 21.5),
        ([schedule("Daily", times=["06:00"]), schedule("Daily", times=["18:00"])], 12),
        ([schedule("Weekly", weekdays=WEEKDAYS, times=["06:00", "18:00"])], 60),
        ([schedule("Weekly", weekdays=["Sunday"], times=["06:00"])], 168),
        ([schedule("Monthly", recurrence=2, occurrence={"dayOfMonth": 1})], 62 * 24),
        ([schedule("Monthly", occurrence={"dayOfMonth": 31})], 62 * 24),
        (
            [schedule("Monthly", occurrence={"occurrenceType": "OrdinalWeekday", "weekIndex": "First"})],
            35 * 24,
        ),
        ([schedule(interval=5, enabled=False), schedule(interval=5, ends="2020-01-01"), schedule()], 1),
        ([schedule(interval=120, enabled=False)], 2),
    ],
)
def test_every_is_the_schedules_longest_gap(tmp_path, init, schedules, hours):
    export(tmp_path, copy_job(activity()), schedules=schedules)
    written = init()
    assert written.jobs[0].every == hours * HOUR < written.tables[0].freshness.within


def test_a_contract_without_a_readable_source_says_how_to_make_it_page(tmp_path, init):
    export(tmp_path, copy_job(activity(), source=external("SalesforceTable")), schedules=[schedule()])
    written = init()
    assert written.tables[0].freshness.when == "changed"
    assert "`when: always`" in written.comments


def test_the_commented_blocks_work_once_they_are_filled_in(tmp_path, init, monkeypatch):
    export(tmp_path, copy_job(activity()))
    text = init().text.replace("# runs:\n# ", "runs:\n").replace("# alerts:\n# ", "alerts:\n")
    (tmp_path / "on.yaml").write_text(text.replace("WORKSPACE_ID}", f"{LAKE}}}"))
    monkeypatch.setenv("TEAMS_WEBHOOK_URL", "https://example.invalid/hook")
    config = loaded(tmp_path / "on.yaml", monkeypatch)
    assert (config.runs[0].workspace_id, config.alerts[0].type) == (LAKE, "teams")


def test_an_existing_config_is_replaced_only_with_force(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export(tmp_path, copy_job(activity()))
    config = tmp_path / "copywatch.yaml"
    config.write_text("mine")
    refused = cli("init", ".")
    assert (refused.exit_code, config.read_text()) == (2, "mine")
    assert "--force" in refused.stderr
    assert cli("init", ".", "--force").stdout.endswith("Next: copywatch doctor\n")
    assert "name: sales" in config.read_text()


def test_an_output_that_cannot_be_written_is_bad_usage(tmp_path, cli):
    export(tmp_path, copy_job(activity()))
    outcome = cli("init", tmp_path, "--output", tmp_path, "--force")
    assert outcome.exit_code == 2
    assert "cannot be written" in outcome.stderr


@pytest.mark.parametrize(
    ("kind", "names", "parts"),
    [
        ("MySqlTable", {"tableName": "`a.b``c`"}, (None, "a.b`c")),
        ("AzureMySqlTable", {"tableName": "shop.`orders`"}, ("shop", "orders")),
        ("MariaDBTable", {"table": "`orders`"}, (None, "orders")),
    ],
)
def test_a_mysql_table_is_read_by_its_bare_name(tmp_path, init, kind, names, parts):
    export(tmp_path, copy_job(activity(names, into="orders"), source=external(kind)))
    written = init()
    [table] = written.tables
    assert (table.source.schema_name, table.source.table) == parts
    assert written.config.connections[written.jobs[0].source].type == "mysql"
