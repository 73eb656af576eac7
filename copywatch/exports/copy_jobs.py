"""copyjob-content.json"""

from checks.definitions.model import Copy, Dataset, Definition
from copywatch.exports.columns import read_column, read_columns, read_write
from copywatch.exports.datasets import read_dataset
from copywatch.exports.file_sets import into_files
from copywatch.exports.nodes import Node


def read_copy_job(content: Node, name: str) -> Definition:
    job = content["properties"]
    if job["jobMode"].word() not in ("batch", "cdc", "incremental"):
        raise job["jobMode"].error("must be Batch or CDC")
    return Definition(
        name=name,
        origin=content.origin,
        timeout=job["policy"]["timeout"].timespan(),
        truncates_before_full_load=job["fullLoadBehavior"].word() == "truncate",
        copies=tuple(
            _copy(job, activity["properties"], f"activity {number}")
            for number, activity in enumerate(content["activities"].items(), start=1)
        ),
    )


def _copy(job: Node, activity: Node, label: str) -> Copy:
    source = _dataset(job["source"], activity["source"])
    destination = _dataset(job["destination"], activity["destination"], source)
    target = activity["destination"]
    # Microsoft's reference has the second spelling; exports have the first.
    write = read_write(target["writeBehavior"] or target["writeBehaviour"])
    write = into_files(source, destination, incremental=job["jobMode"].word() != "batch") or write
    columns = read_columns(activity["translator"], activity["auditColumns"], target, write)
    incremental = job["jobMode"].word() != "batch"
    changes = activity["source"]["changeDataSettings"]
    watermarks = changes["columns"].items() if incremental else []
    if watermarks and not watermarks[0]["name"].name():
        raise watermarks[0]["name"].error("is missing")
    conversion = activity["typeConversionSettings"]
    return Copy(
        activity=label,
        source=source,
        destination=destination,
        write=write,
        keys=columns.keys,
        incremental=incremental,
        native_cdc=bool(incremental and changes and source.table and not watermarks),
        watermark=read_column(watermarks[0]) if watermarks else None,
        skips_null_watermarks=changes["nullWatermarkBehavior"].word() == "skip",
        mappings=columns.mappings,
        audit_column=columns.audit_column,
        bound_column=columns.bound_column,
        allows_truncation=conversion["typeConversion"]["allowDataTruncation"].flag(default=True),
        skips_incompatible_rows=any(part["enableSkipIncompatibleRow"].flag() for part in (activity, job)),
    )


def _dataset(system: Node, side: Node, source: Dataset | None = None) -> Dataset:
    if not side:
        raise side.error("is missing")
    return read_dataset(
        system["type"].name() or "", system["connectionSettings"], side["datasetSettings"], side, source
    )
