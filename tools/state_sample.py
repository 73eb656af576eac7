"""Writes tests/state/state_format_N.json: python -m tools.state_sample

The sample stands for users' state. Once a format is released, never write its sample again.
"""

import json
import tempfile
import zlib
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from checks.acceptance import Known
from copywatch.state.channels import DigestSent
from copywatch.state.mutes import Mute
from copywatch.state.records import FORMAT
from copywatch.state.runs import AcceptedStop, Cursor, Inventory, Settled
from copywatch.state.schedules import Account, Usage
from copywatch.state.tables import Accepted, table_key
from copywatch.state.tasks import Action, Passage, Task
from tests.support.needs import ROOT
from tests.support.site import MINUTE, Site


def live(site: Site) -> None:
    """A failure that is mended, then a loss that a refusing webhook has not heard of."""
    site.tables[0]["freshness"] = "4h"
    site.settings["jobs"][0]["item_id"] = "5f0c0000-0000-4000-8000-000000000001"
    for hours, status in ((4, "succeeded"), (3, "succeeded"), (2, "failed")):
        site.ran(f"r{hours}", status, hours * 60 * MINUTE, table="t0", rows_read=5, rows_written=5)
    site.run()
    site.ran("r1", table="t0", rows_read=5, rows_written=5)
    site.run()
    site.lossy.add("t0")
    site.now += timedelta(days=1)
    site.refusal = "The webhook answered HTTP 503."
    site.run(10)


def by_other_means(site: Site) -> None:
    """Records that only a command, the digest or a remote run source writes."""
    state, key = site.service.state, table_key("crm", "t0")
    state.mutes.add(Mute("erp", None, site.now + timedelta(days=1), "Moving house"))
    state.accepted.put(key, Accepted(frozenset({"m0123456789ab"})))
    state.known.put(key, Known())
    state.stops.put("erp", AcceptedStop(site.now.isoformat()))
    state.usage.put("from", Usage().plus(Account.LOOKS, 1.5, site.now))
    task = Task(action=Action.REPAIR, incident="d972557c", by="on-call", asked_at=site.now)
    state.tasks.put(task.id, replace(task, finished_at=site.now, output=(Passage("SELECT 1", True),)))
    state.digests.put("webhook", DigestSent(site.now.date()))
    state.cursors.put("source", Cursor(site.now, (1,)))
    state.inventories.put("workspace", Inventory({"item": "billing"}))
    state.settled_runs.put("item crm", Settled(("r1",)))


def main() -> None:
    fullest: dict[tuple[str, str], bytes] = {}
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        put = site.store.inner.put

        # Leases and tickets are soon gone, so each record is taken at its fullest.
        def noted(kind: str, key: str, body: bytes, etag: str | None) -> str:
            fullest[kind, key] = max(zlib.decompress(body), fullest.get((kind, key), b""), key=len)
            return str(put(kind, key, body, etag))

        site.store.inner.put = noted
        live(site)
        by_other_means(site)
    lines = (
        json.dumps({"kind": kind, "key": key, "body": json.loads(body)})
        for (kind, key), body in sorted(fullest.items())
    )
    sample = ROOT / "tests" / "state" / f"state_format_{FORMAT}.json"
    sample.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


if __name__ == "__main__":
    main()
