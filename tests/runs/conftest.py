from datetime import UTC, datetime

import pytest

from copywatch.config.model import Config
from copywatch.context import open_context
from copywatch.runs.polling import poll_sources, probe_sources
from tests.support.kql_servers import EventhouseServer, LogAnalyticsServer


class Poller:
    """Polls as the timer does: from stored state alone, at `now` unless another time is given."""

    now = datetime(2025, 3, 10, 12, tzinfo=UTC)

    def __init__(self, folder):
        self.folder = folder
        self.jobs = [{"name": "crm"}]
        self.alerts = []

    def watchdog(self, sources, at=None):
        settings = {"connections": {}, "runs": sources, "jobs": self.jobs, "alerts": self.alerts}
        return open_context(Config.model_validate(settings, context={"folder": self.folder}), at or self.now)

    def __call__(self, source, at=None, commit=True):
        with self.watchdog([source], at) as context:
            [result] = poll_sources(context)
            if commit:
                result.commit()
        return result

    def runs(self, source, at=None):
        result = self(source, at)
        assert result.error is None
        return list(result.runs)

    def probe(self, source):
        with self.watchdog([source]) as context:
            [result] = probe_sources(context)
        return result


@pytest.fixture
def poll(tmp_path):
    return Poller(tmp_path)


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    with LogAnalyticsServer(tmp_path / "ca.pem") as server:
        yield server


@pytest.fixture
def eventhouse():
    with EventhouseServer() as server:
        yield server
