import json
import shutil
import time
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
import requests
from azure.storage.queue import generate_account_sas
from deltalake import DeltaTable, write_deltalake

from copywatch.engines.delta import log as delta_log
from copywatch.engines.delta.log import last_write
from copywatch.engines.delta.statistics import Statistics

LATER = datetime(2100, 1, 1, tzinfo=UTC)


def rows(*ids):
    return pa.table({"id": pa.array(ids, pa.int64()), "v": pa.array(ids, pa.int64())})


def commit_file(path, version):
    return path / "_delta_log" / f"{version:020}.json"


def edit_last_commit(path, keep=lambda info: info):
    """Dates it LATER, so that a test can tell it from those before."""
    file = commit_file(path, DeltaTable(path).version())
    actions = [json.loads(line) for line in file.read_text().splitlines()]
    for action in actions:
        if "commitInfo" in action:
            action["commitInfo"] = keep(action["commitInfo"]) | {"timestamp": int(LATER.timestamp() * 1000)}
    file.write_text("\n".join(map(json.dumps, actions)))


def merge(path, *ids):
    return DeltaTable(path).merge(rows(*ids), "s.id = t.id", source_alias="s", target_alias="t")


@pytest.fixture
def path(tmp_path):
    write_deltalake(tmp_path, rows(1, 2, 3))
    write_deltalake(tmp_path, rows(4, 5), mode="append")
    return tmp_path


WRITES = {
    "append": lambda path: write_deltalake(path, rows(6), mode="append"),
    "overwrite": lambda path: write_deltalake(path, rows(1), mode="overwrite"),
    "update": lambda path: DeltaTable(path).update({"v": "9"}, predicate="id = 1"),
    "merge that inserts": lambda path: merge(path, 9).when_not_matched_insert_all().execute(),
    "merge that updates": lambda path: merge(path, 1).when_matched_update({"v": "0"}).execute(),
}
NO_WRITES = {
    "empty append": lambda path: write_deltalake(path, rows(), mode="append"),
    "empty overwrite": lambda path: write_deltalake(path, rows(), mode="overwrite"),
    "compaction": lambda path: DeltaTable(path).optimize.compact(),
    "z-order": lambda path: DeltaTable(path).optimize.z_order(["id"]),
    "delete": lambda path: DeltaTable(path).delete("id = 1"),
    "metadata": lambda path: DeltaTable(path).alter.set_table_description("x"),
    "vacuum": lambda path: (
        DeltaTable(path).delete("id > 3"),
        DeltaTable(path).vacuum(0, dry_run=False, enforce_retention_duration=False),
    ),
    "restore": lambda path: (DeltaTable(path).delete(), DeltaTable(path).restore(1)),
}
TOLD_BY_METRICS = {
    "merge that deletes": lambda path: merge(path, 1).when_matched_delete().execute(),
    "part replaced by nothing": lambda path: write_deltalake(
        path, rows(), mode="overwrite", predicate="id = 1"
    ),
}


def without_metrics(info):
    return {"operation": info["operation"]}


@pytest.mark.parametrize("keep", [dict, without_metrics])
@pytest.mark.parametrize("name", WRITES | NO_WRITES)
def test_only_commits_that_insert_or_update_count(path, name, keep):
    (WRITES | NO_WRITES)[name](path)
    assert DeltaTable(path).version() > 1
    edit_last_commit(path, keep)
    assert (last_write(DeltaTable(path)) == LATER) == (name in WRITES)


@pytest.mark.parametrize("name", TOLD_BY_METRICS)
def test_rows_that_were_only_carried_along_do_not_count(path, name):
    TOLD_BY_METRICS[name](path)
    edit_last_commit(path)
    assert last_write(DeltaTable(path)) < LATER


@pytest.mark.parametrize(
    ("operation", "metrics", "counts"),
    [
        ("MERGE", {"numTargetRowsInserted": "0", "numTargetRowsUpdated": "0", "numOutputRows": "1"}, False),
        ("MERGE", {"numTargetRowsInserted": "0", "numTargetRowsUpdated": "1"}, True),
        ("UPDATE", {"numUpdatedRows": "0", "numCopiedRows": "1"}, False),
        ("WRITE", {"numOutputRows": "0", "numFiles": "1"}, False),
        ("STREAMING UPDATE", {"numOutputRows": "1"}, True),
        ("CREATE OR REPLACE TABLE AS SELECT", {"numOutputRows": "1"}, True),
        ("Some Other Writer", {}, True),
    ],
)
def test_sparks_metrics_are_read(path, operation, metrics, counts):
    WRITES["append"](path)
    edit_last_commit(path, lambda _: {"operation": operation, "operationMetrics": metrics})
    assert (last_write(DeltaTable(path)) == LATER) == counts


def test_a_commit_without_commit_info_is_dated_by_its_files(path):
    file = commit_file(path, 1)
    (add,) = (json.loads(line) for line in file.read_text().splitlines() if line.startswith('{"add"'))
    add["add"]["modificationTime"] = int(LATER.timestamp() * 1000)
    file.write_text(json.dumps(add))
    assert last_write(DeltaTable(path)) == LATER


def test_a_deletion_vector_is_no_write(samples, tmp_path):
    path = shutil.copytree(
        samples / "delta/table-with-dv-small", tmp_path / "t", copy_function=shutil.copyfile
    )
    edit_last_commit(path, lambda _: {})
    assert last_write(DeltaTable(path)).date().isoformat() == "2023-03-03"


def test_past_the_limit_of_commits_the_files_tell_the_time(path, monkeypatch):
    written = last_write(DeltaTable(path))
    empty = json.dumps({"commitInfo": {"operation": "WRITE", "timestamp": int(LATER.timestamp() * 1000)}})
    for version in range(2, 200):
        commit_file(path, version).write_text(empty)
    table = DeltaTable(path)
    assert last_write(table) == written
    monkeypatch.setattr(delta_log, "MOST_LOCAL_COMMITS", 50)
    commit_file(path, 100).write_text("not read")
    assert abs(last_write(table) - written) < timedelta(seconds=5)


def test_a_cleaned_up_log_does_not_make_a_table_fresh(path):
    written = last_write(DeltaTable(path))
    NO_WRITES["empty append"](path)
    edit_last_commit(path)
    DeltaTable(path).create_checkpoint()
    for version in (0, 1):
        commit_file(path, version).unlink()
    assert abs(last_write(DeltaTable(path)) - written) < timedelta(seconds=5)


def test_a_table_that_never_had_a_row_has_been_unwritten_since_its_creation(tmp_path):
    write_deltalake(tmp_path, rows())
    created = last_write(DeltaTable(tmp_path))
    NO_WRITES["empty append"](tmp_path)
    edit_last_commit(tmp_path)
    assert last_write(DeltaTable(tmp_path)) == created < LATER


def test_the_log_and_the_files_are_read_from_azure_storage(azurite, path):
    NO_WRITES["compaction"](path)
    edit_last_commit(path)
    parts = dict(part.split("=", 1) for part in azurite.strip(";").split(";"))
    sas = generate_account_sas(parts["AccountName"], parts["AccountKey"], "co", "cw", LATER, services="b")
    container = f"{parts['BlobEndpoint']}/deltalog"
    requests.put(f"{container}?restype=container&{sas}", timeout=10).raise_for_status()
    for file in (*path.glob("_delta_log/*.json"), *path.glob("*.parquet")):
        url, kind = (
            f"{container}/t/{file.relative_to(path).as_posix()}?{sas}",
            {"x-ms-blob-type": "BlockBlob"},
        )
        requests.put(url, file.read_bytes(), headers=kind, timeout=10).raise_for_status()
    options = {
        "account_name": parts["AccountName"],
        "account_key": parts["AccountKey"],
        "endpoint": parts["BlobEndpoint"],
        "allow_http": "true",
    }
    remote = DeltaTable("az://deltalog/t", storage_options=options)
    assert last_write(remote) == last_write(DeltaTable(path)) < LATER
    listed = Statistics(remote, len)
    assert listed.has_every_file
    assert all(abs(file.milliseconds / 1000 - time.time()) < 3_600 for file in listed.stored)
