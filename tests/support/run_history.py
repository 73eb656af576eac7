"""A project with a runs file and a webhook, for timelines on a fake clock."""

import json
from datetime import UTC, datetime, timedelta

import yaml

from copywatch.alerts.outbox import deliver
from copywatch.config.loading import load_config
from copywatch.context import open_context
from copywatch.watch.events import link_event
from copywatch.watch.runs import check_runs

START = datetime(2026, 3, 2, 6, tzinfo=UTC)
ITEM = "5f0c0000-0000-4000-8000-000000000001"


def at(days=0, hours=0, minutes=0):
    return START + timedelta(days=days, hours=hours, minutes=minutes)


def run(run_id, start, status="succeeded", lasts=4, **fields):
    ended = {} if status == "running" else {"ended_at": (start + timedelta(minutes=lasts)).isoformat()}
    return (
        {"job": "crm", "run_id": run_id, "status": status, "started_at": start.isoformat()} | ended | fields
    )


def job_event(run_id, start, ending="Failed", **data):
    end = (start + timedelta(minutes=4)).isoformat()
    return {
        "specversion": "1.0",
        "id": f"event-{run_id}",
        "source": "tenant",
        "time": end,
        "type": f"Microsoft.Fabric.JobEvents.ItemJob{ending}",
        "subject": f"/workspaces/w/items/{ITEM}/jobs/instances/{run_id}",
        "data": {
            "itemId": ITEM,
            "itemName": "crm",
            "jobInstanceId": run_id,
            "jobStatus": ending,
            "jobStartTime": start.isoformat(),
            "jobEndTime": end,
        }
        | data,
    }


def write_runs(path, runs, mode="w"):
    with path.open(mode) as file:
        file.writelines(json.dumps(record) + "\n" for record in runs)
    return path


class Project:
    def __init__(self, folder, webhook, tables=("customer", "orders"), job=None, **sections):
        folder.mkdir(exist_ok=True)
        self.folder, self._webhook = folder, webhook
        self.path = folder / "copywatch.yaml"
        tables = [{"source": name, "destination": name} for name in tables]
        crm = {"name": "crm", "item_id": ITEM, "source": "db", "destination": "db", "tables": tables}
        config = {
            "connections": {"db": {"type": "duckdb", "path": "db.duckdb"}},
            "runs": [{"type": "file", "path": name} for name in ("runs.jsonl", "other.jsonl")],
            "alerts": [{"type": "webhook", "url": webhook.url}],
            "jobs": [crm | (job or {}), {"name": "erp"}],
        }
        self.path.write_text(yaml.safe_dump(config | sections))
        self.report()
        self.report(to="other.jsonl")
        self.config = load_config(self.path)

    def report(self, *runs, to="runs.jsonl"):
        write_runs(self.folder / to, runs, "a")

    def open(self, now=START):
        return open_context(self.config, now)

    def poll(self, now, *runs):
        self.report(*runs)
        with self.open(now) as context:
            result = check_runs(context, self.config.jobs)
            deliver(context)
        return result

    def event(self, now, event):
        link_event(self.config, event, now)

    @property
    def incidents(self):
        with self.open() as context:
            return context.state.incidents.open()

    def cards(self):
        """Those sent since the last call, as (reason, severity, kinds)."""
        alerts = [alert for post in self._webhook.posts for alert in post["alerts"]]
        self._webhook.posts.clear()
        return [(a["reason"], a["incident"]["severity"], sorted(a["incident"]["kinds"])) for a in alerts]


def said(result):
    return [(f.kind, f.severity, f.table, f.run_id) for f in result.findings]
