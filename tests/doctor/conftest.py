import base64
import json

import pytest
import yaml
from azure.core.credentials import AccessToken


@pytest.fixture
def doctor(cli, tmp_path):
    """Call it with a config, or the sections of one, and the command's arguments."""

    def run(config, *arguments):
        path = tmp_path / "copywatch.yaml"
        path.write_text(yaml.safe_dump({"connections": {}, "jobs": []} | config))
        return cli("doctor", "--config", path, *arguments)

    return run


@pytest.fixture
def managed_identity(monkeypatch):
    """Signs in as the managed identity id-copywatch. Returns its token."""
    claims = {"oid": "0b1ec7", "xms_mirid": "/subscriptions/s/userAssignedIdentities/id-copywatch"}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.signature"

    class Credential:
        def get_token(self, *scopes, **options):
            return AccessToken(token, 2**32)

    monkeypatch.setattr("copywatch.azure.credentials.credential", Credential)
    return token
