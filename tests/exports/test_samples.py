"""Real exports from public repositories, read in place."""

import json

import pytest

from copywatch.exports.copy_jobs import read_copy_job
from copywatch.exports.nodes import parse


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
        *[("append_of_full_copy", None)] * 8,
        ("append_of_updates", "UPDATE_TIMESTAMP"),
        ("merge_on_watermark", "ModifiedDate"),
        ("null_watermarks_skipped", "LastEditedWhen"),
        *[("schedule_disabled", None)] * 3,
        ("schedule_expired", None),
    ]


def test_real_copies_of_files_keep_their_format(samples, init):
    (table,) = init(samples / "fabric" / "files-incremental.CopyJob").tables
    source, destination = table.source, table.destination
    assert (source.files, source.format, source.delimiter, source.header) == (
        "Drivers.txt",
        "csv",
        "\t",
        False,
    )
    assert (destination.files, destination.delimiter, destination.header) == ("Drivers.txt", None, True)
    (table,) = init(samples / "fabric" / "parquet-to-lakehouse.CopyJob").tables
    assert (table.source.files, table.source.format) == ("diabetes/*.parquet", "parquet")


def test_nearly_every_real_copy_has_both_sides_read(samples):
    exports = [
        read_copy_job(parse(path.read_bytes(), path.name), "job")
        for path in samples.glob("fabric/*/copyjob-content.json")
    ]
    unread = [
        bool(copy.source.obstacle or copy.destination.obstacle) for job in exports for copy in job.copies
    ]
    assert len(unread) > 70
    assert sum(unread) <= 0.05 * len(unread)
