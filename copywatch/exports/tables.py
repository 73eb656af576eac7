"""One table of a proposed config."""

import re
from datetime import timedelta

from checks.columns import find_name
from checks.definitions.model import Copy, Dataset
from checks.jobs import TableSpec, Write
from copywatch.engines.registry import ENGINES
from copywatch.exports.yaml_text import block, comment, indented, list_item, mapping_key, scalar, span


def table_lines(copy: Copy, gap: timedelta | None) -> list[str]:
    """`gap` is the longest that the job's schedule goes without a run."""
    compared = not copy.source.obstacle
    lines = [
        *(_reference("source", copy.source) if copy.source.name or copy.source.query else []),
        *_reference("destination", copy.destination),
        *_write(copy),
        *_key(copy),
        *_watermark(copy),
    ]
    if copy.native_cdc and copy.write in (Write.MERGE, Write.SCD2):
        lines.append("deletes: mirrored  # Native CDC applies deletes.")
    engine = copy.source.system.engine
    if copy.native_cdc or (copy.incremental and engine and ENGINES[engine].reads_updates_twice):
        lines.append("deduplicates: true  # An update can be read as two rows.")
    if copy.audit_column:
        lines.append(f"audit_column: {scalar(copy.audit_column)}")
    if copy.bound_column and copy.watermark and is_copied(copy, copy.watermark.name):
        lines.append(f"bound_column: {scalar(copy.bound_column)}")
    if copy.partition and compared:
        lines.append(
            f"partition: {{column: {scalar(copy.partition.column)}, copies: {copy.partition.copies}}}"
        )
    if gap:
        lines += _freshness(copy, gap)
    return list_item(lines + _columns(copy))


def freshness_limit(gap: timedelta) -> timedelta:
    """The gap, and as long again for the run itself: at least an hour in all, at most a day extra."""
    return max(gap + min(gap, timedelta(days=1)), timedelta(hours=1))


def _reference(key: str, dataset: Dataset) -> list[str]:
    if dataset.files:
        options = (
            f"{name}: {value if name == 'header' else scalar(value)}" for name, value in dataset.file_options
        )
        return [f"{key}: {{{', '.join([f'files: {scalar(dataset.files)}', *options])}}}"]
    if dataset.query:
        return [f"{key}:", *indented(block("query", dataset.query))]
    parts = {part: name for part, name in (("schema", dataset.schema), ("table", dataset.table)) if name}
    if all(re.fullmatch(r"\w+", name) for name in parts.values()):
        return [f"{key}: {scalar('.'.join(parts.values()))}"]
    return [f"{key}: {{{', '.join(f'{part}: {scalar(name)}' for part, name in parts.items())}}}"]


def _write(copy: Copy) -> list[str]:
    if copy.write:
        return [f"write: {copy.write}"]
    return ["write: append  # The export's mode is an expression or unknown. This one assumes the least."]


def is_copied(copy: Copy, column: str) -> bool:
    return not copy.mappings or bool(find_name(column, {mapping.source.name for mapping in copy.mappings}))


def _key(copy: Copy) -> list[str]:
    if not copy.keys:
        return []
    line = f"key: [{', '.join(map(scalar, copy.keys))}]"
    if not all(is_copied(copy, name) for name in copy.keys):
        return comment(f"The job's key ({', '.join(copy.keys)}) is not in its mapping, so it is left out.")
    if copy.keyed_on_watermark:
        warning = (
            "The job merges on its watermark. Unless that column is unique and never changes, rows "
            "replace one another: see `copywatch lint`. Delete the next line to compare on the primary key."
        )
        return [*comment(warning), line]
    return [line]


def _watermark(copy: Copy) -> list[str]:
    if not copy.watermark:
        return []
    if not is_copied(copy, copy.watermark.name):
        return comment(f"The watermark {copy.watermark.name} is not copied, so only absent keys are found.")
    return [f"watermark: {scalar(copy.watermark.name)}"]


def _freshness(copy: Copy, gap: timedelta) -> list[str]:
    within = span(freshness_limit(gap))
    contract = f"freshness: {{within: {within}, when: changed}}"
    if not copy.source.obstacle:
        return [contract]
    advice = "Without the source a breach is only a note. If every run brings rows, use `when: always`."
    return [*comment(advice), contract]


def _columns(copy: Copy) -> list[str]:
    """The config pairs columns one to one, so a column that is copied twice keeps its first."""
    pairs: dict[str, str] = {}
    for mapping in copy.mappings:
        if mapping.destination.name not in pairs.values():
            pairs.setdefault(mapping.source.name, mapping.destination.name)
    lines = [f"{mapping_key(source)}: {scalar(destination)}" for source, destination in pairs.items()]
    spec = TableSpec(
        job="",
        name="",
        key=copy.keys or None,
        watermark=copy.watermark.name if copy.watermark else None,
        columns=pairs,
    )
    whole = [] if spec.maps_every_column else ["other_columns: left_out"]
    return ["columns:", *indented(lines), *whole] if lines else []
