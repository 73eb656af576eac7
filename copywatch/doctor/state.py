"""Tries the state store with a record of its own, and leaves the store as it was."""

from contextlib import closing, suppress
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
from copywatch.state.store import Conflict, Store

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
            damaged = [fault for records in State(store).kinds for _, fault in records.damaged()]
    except OSError as error:
        text = f"The state file {path} cannot be created: {error.strerror}."
        return TrialResult(Level.FAILED, "state", text, "Check `state.path`, and the rights on its folder.")
    except StateError as error:
        return TrialResult(Level.FAILED, "state", str(error), _role(config, str(error)))
    if damaged:
        return TrialResult(Level.FAILED, "state", " ".join(each.cause for each in damaged), damaged[0].advice)
    return TrialResult(Level.OK, "state", f"{path or 'Table Storage'}. {_PROVED}")


def discard_damaged(config: Config) -> list[str]:
    """Returns a sentence for each record that went."""
    if (path := state_file(config)) and not path.exists():
        return []
    with closing(open_store(config)) as store:
        # All are read first, so that a newer format refuses before anything goes.
        found = [(records.kind, *each) for records in State(store).kinds for each in records.damaged()]
        for kind, document, _ in found:
            with suppress(Conflict):
                store.delete(kind, document.key, document.etag)
    return [f"{fault.cause} It was discarded." for _, _, fault in found]


def _probe_beside(path: Path) -> None:
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    with TemporaryDirectory(dir=nearest) as folder, closing(SqliteStore(Path(folder, path.name))) as store:
        _probe(store)


def _probe(store: Store) -> None:
    state = State(store)
    state.incidents.open()  # A newer format refuses before the probe is written.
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
