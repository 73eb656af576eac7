"""All that the rest of copywatch may ask of an engine."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar
from urllib.parse import quote

from checks.tables import Traits
from copywatch.engines.access import Access
from copywatch.engines.commits import LogPosition
from copywatch.engines.sql.script import Script
from copywatch.engines.sql.table import Reader

if TYPE_CHECKING:
    from checks.definitions.model import System

Settings = TypeVar("Settings")


class Blank(NamedTuple):
    """A setting that `init` writes: its value where the export tells it, else what to fill in."""

    key: str
    known: str | None
    wanted: str


LOGIN = (Blank("user", None, "the user name"), Blank("password", None, "the password"))


def server_url(scheme: str, system: "System") -> str | None:
    """From a Fabric connection's path, which is `host[:port];database`."""
    host, database, *_ = (*system.address, "", "")
    database = system.database or database
    if not re.fullmatch(r"[\w.-]+([:,]\d+)?", host) or not database:
        return None
    return f"{scheme}://{host.replace(',', ':')}/{quote(database, safe='')}"


class Engine(ABC, Generic[Settings]):
    """It imports its driver only when it connects."""

    traits: Traits
    connectors: frozenset[str] = frozenset()  # Fabric's names for it, in lower case.
    query_obstacle: str | None = None  # Why a job's own query cannot be read. Completes "the source …".
    reads_updates_twice = False  # In an incremental copy.
    install_advice = "Install copywatch again."

    @abstractmethod
    def connect(self, name: str, settings: Settings) -> Reader: ...

    def outdated(self, name: str, settings: Settings, known: Collection[LogPosition]) -> set[LogPosition]:
        """Those after which a commit has come, found with no session. Raises `Unreadable`."""
        return set()

    def script(self, settings: Settings) -> Script | None:
        """SQL for people: create, widen, merge."""
        return None

    def access(self, name: str, settings: Settings) -> Access:
        """What `doctor` tries and advises."""
        return Access(name)

    def template(self, system: "System") -> list[Blank]:
        """The settings for one of its `connectors`."""
        return []

    def driver_health(self, connections: Mapping[str, Settings]) -> tuple[dict[str, Any], list[str]]:
        """Facts for the health report, and problems."""
        return {}, []
