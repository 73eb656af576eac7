"""Brings a stored record of an older format to the present one, as it is read."""

from typing import Any

Json = dict[str, Any]


def migrated(kind: str, record: Any, stored_format: int) -> Any:
    if stored_format == 1 and kind == "table":
        _join_ledgers(record)
    if stored_format == 1 and kind == "duty" and record.get("ticket"):
        # A message names no ticket any more, so there is no sending of one to remember.
        record["ticket"] = {k: v for k, v in record["ticket"].items() if k not in ("sent_at", "copies")}
    return record


def _join_ledgers(table: Json) -> None:
    """The sweep had a ledger of its own. Its losses join the table's, and its slice is looked at anew."""
    swept = table.get("sweep", {}).pop("ledger", {}).get("lost")
    if swept:
        ledger = table.setdefault("rows", {}).setdefault("ledger", {})
        known = (ledger.get("lost") or swept)["fingerprints"]
        ledger["lost"] = (ledger.get("lost") or swept) | {"fingerprints": [*known, *swept["fingerprints"]]}
    table.get("sliced", {}).get("waiting", {}).pop("lowest", None)
