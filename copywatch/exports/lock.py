"""What `init` last proposed, kept beside the config. It tells a hand edit from a changed export."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from copywatch.base.errors import UsageError


class Proposed(BaseModel):
    identity: str  # In Fabric, so that it outlasts a new name on either side.
    name: str  # A job's in Fabric, or a connection's as proposed.
    called: str  # In the config.
    settings: dict[str, Any]


class Lock(BaseModel):
    note: str = "Written by `copywatch init` for `init --update`. Commit it with the config."
    version: Literal[1] = 1
    workspace_id: str | None = None
    connections: list[Proposed] = []
    runs: list[dict[str, Any]] = []
    jobs: list[Proposed] = []

    def text(self) -> str:
        return self.model_dump_json(indent=1) + "\n"


def lock_path(config: Path) -> Path:
    return config.with_name(f"{config.name}.lock")


def read_lock(config: Path) -> Lock | None:
    path = lock_path(config)
    try:
        return Lock.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        raise UsageError(f"{path} cannot be read as `init` wrote it. Restore it, or delete it.") from None
