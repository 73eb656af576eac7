"""Tries the state store with a record of its own, and leaves the store as it was."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from copywatch.azure.entra import STORAGE_SCOPE
from copywatch.azure.identity import identity
from copywatch.base.errors import StateError
from copywatch.base.trials import Level, TrialResult
from copywatch.config.model import Config
from copywatch.config.services import AzureTablesState
from copywatch.state import open_store, state_file
from copywatch.state.catalogue import State
from copywatch.state.sqlite import SqliteStore
from copywatch.state.store import Store

_PROVED = "A probe record was written, read and deleted."


def state_result(config: Config) -> TrialResult:
    path = state_file(config)
    try:
        if path and not path.exists():
            _probe_beside(path)
            return TrialResult(
                Level.OK, "state", f"The first check will create {path}. Its folder can be written."
            )
        with closing(open_store(config)) as store:
            _probe(store)
    except OSError as error:
        text = f"The state file {path} cannot be created: {error.strerror}."
        return TrialResult(Level.FAILED, "state", text, "Check `state.path`, and the rights on its folder.")
    except StateError as error:
        return TrialResult(Level.FAILED, "state", str(error), _role(config, str(error)))
    return TrialResult(Level.OK, "state", f"{path or 'Table Storage'}. {_PROVED}")


def _probe_beside(path: Path) -> None:
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    with TemporaryDirectory(dir=nearest) as folder, closing(SqliteStore(Path(folder, path.name))) as store:
        _probe(store)


def _probe(store: Store) -> None:
    state = State(store)
    state.incidents.open()  # A damaged record, or one of a newer format, would stop every check.
    probes, key = state.probes, uuid4().hex
    probes.put(key, key)
    try:
        if probes.get(key) != key:
            raise StateError("A probe record was written, but could not be read back.")
    finally:
        probes.update(key, lambda _: None)


def _role(config: Config, message: str) -> str:
    has_key = isinstance(config.state, AzureTablesState) and config.state.connection_string
    if has_key or "not authorized" not in message:
        return ""
    return (
        f"Give {identity(STORAGE_SCOPE).described} the Storage Table Data Contributor role on the storage "
        "account. Owner and Contributor do not include it."
    )
