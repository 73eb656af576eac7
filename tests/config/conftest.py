from textwrap import dedent

import pytest

from copywatch.base.errors import UsageError
from copywatch.config.loading import load_config


@pytest.fixture
def load(tmp_path):
    def run(content):
        path = tmp_path / "copywatch.yaml"
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return load_config(path, all_set=True)

    return run


@pytest.fixture
def mistakes(load, tmp_path):
    """The refusal's lines, each from its line number on."""

    def run(content):
        with pytest.raises(UsageError) as refusal:
            load(content)
        start = f"{tmp_path / 'copywatch.yaml'}:"
        return [
            line.removeprefix(start) for line in str(refusal.value).splitlines() if line.startswith(start)
        ]

    return run


@pytest.fixture
def example(monkeypatch, request):
    monkeypatch.setenv("CRM_DSN", "postgresql://crm")
    monkeypatch.setenv("TEAMS_WEBHOOK_URL", "https://teams.example.net/hook")
    return (request.path.parent / "example.yaml").read_text(encoding="utf-8")
