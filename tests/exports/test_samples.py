"""Real exports from public repositories, read in place."""

import json

import pytest


def name_of(folder):
    platform = folder / ".platform"
    return json.loads(platform.read_bytes())["metadata"]["displayName"] if platform.exists() else folder.stem


@pytest.mark.slow
def test_each_real_export_gives_a_config_that_loads_and_names_it(samples, init):
    folders = [folder for folder in (samples / "fabric").iterdir() if folder.is_dir()]
    for folder in folders:
        assert [job.name for job in init(folder).jobs] == [name_of(folder)]
    assert len(init(samples / "fabric").jobs) == len(folders) > 20


def test_a_real_incremental_job_is_read_in_full(samples, init):
    table = init(samples / "fabric" / "sqlserver-int-watermark-audit.CopyJob").tables[0]
    assert (table.name, table.write, table.watermark) == (
        "dbo.PurchaseTransaction",
        "append",
        "TransactionID",
    )
    assert table.audit_column == "ingested_at"
    assert "TransactionNO" in table.columns
    assert "ingested_at" not in table.columns


def test_the_real_exports_get_the_warnings_they_deserve_and_no_other(samples, lint):
    warnings = [(reason, column) for reason, level, _, column in lint(samples / "fabric") if level != "note"]
    assert sorted(warnings, key=str) == [
        ("append_of_updates", "UPDATE_TIMESTAMP"),
        ("merge_on_watermark", "ModifiedDate"),
        ("null_watermarks_skipped", "LastEditedWhen"),
        *[("schedule_disabled", None)] * 3,
        ("schedule_expired", None),
    ]
