import json
from datetime import timedelta

import yaml

from copywatch.alerts.outbox import deliver
from copywatch.config.loading import load_config
from copywatch.context import open_context
from tests.support.alerts import START


class Desk:
    """A config with two jobs and a plain webhook. Findings are put in directly, and commands are real."""

    def __init__(self, folder, cli, webhook):
        self.path, self._cli, self._webhook = folder / "copywatch.yaml", cli, webhook
        self.crm = self._job("crm_to_lake", "crm", "dim_customer", "orders")
        self.erp = self._job("erp", "erp", "ledger")
        self.sections = {
            "connections": {name: {"type": "duckdb", "path": name} for name in ("crm", "erp", "lake")},
            "alerts": [{"type": "webhook", "url": webhook.url}],
            "jobs": [self.crm, self.erp],
        }
        self.now = START

    @staticmethod
    def _job(name, source, *tables):
        entries = [{"source": table, "destination": table} for table in tables]
        return {"name": name, "source": source, "destination": "lake", "tables": entries}

    def channels(self, **settings):
        self.sections["alerts"] = [
            {"type": "webhook", "name": name, "url": f"{self._webhook.url}&{name}"} | given
            for name, given in settings.items()
        ]

    def later(self, **span):
        self.now += timedelta(**span)

    @property
    def config(self):
        self.path.write_text(yaml.safe_dump(self.sections))
        return load_config(self.path)

    def open(self):
        return open_context(self.config, self.now)

    def command(self, *arguments):
        self.path.write_text(yaml.safe_dump(self.sections))
        return self._cli(*arguments, "--config", self.path, "--now", self.now.isoformat())

    def mute(self, *arguments, job="crm_to_lake", span="4h"):
        outcome = self.command("mute", "--job", job, *arguments, "--for", span, "--reason", "Planned reload")
        assert outcome.exit_code == 0, outcome.stderr
        return outcome

    def incidents(self, *arguments):
        return self.command("incidents", "--format", "json", *arguments).json["incidents"]

    def sent(self, *observations):
        """A minute later, one pass. Returns the bodies that it sent, by channel."""
        self.later(minutes=1)
        bodies = {}
        with self.open() as context:
            for observation in observations:
                context.observe(observation)
            deliver(context, lambda url, body: bodies.update({url.rpartition("&")[2]: json.loads(body)}))
        return bodies

    def heard(self, *observations):
        sent = self.sent(*observations)
        return {name: [alert["reason"] for alert in body["alerts"]] for name, body in sent.items()}

    def told(self, *observations):
        return [reason for reasons in self.heard(*observations).values() for reason in reasons]
