import re
import traceback

import pytest
from azure.core.exceptions import ServiceResponseError
from azure.core.pipeline.transport import RequestsTransport

from copywatch.base.errors import StateError, UsageError
from copywatch.config.model import Config
from copywatch.state import open_store
from copywatch.state.azure_tables import AzureTablesStore
from copywatch.state.store import Conflict
from tests.support.servers import free_ports


class Wire:
    """Sees the real client's calls, and can lose the reply to a write that the service has carried out."""

    def __init__(self):
        self.calls = []
        self.on_next_write = None

    def lose_next_reply(self, meanwhile=lambda: None):
        self.on_next_write = meanwhile


@pytest.fixture
def wire(monkeypatch):
    wire, send = Wire(), RequestsTransport.send

    def watched(transport, request, **options):
        wire.calls.append(request.method)
        response = send(transport, request, **options)
        if request.method != "GET" and wire.on_next_write:
            meanwhile, wire.on_next_write = wire.on_next_write, None
            meanwhile()
            raise ServiceResponseError("Connection reset.")
        return response

    monkeypatch.setattr(RequestsTransport, "send", watched)
    return wire


@pytest.fixture
def store(azurite, table):
    opened = AzureTablesStore.from_connection_string(azurite, table)
    opened.put("case", "first", b"makes the table", None)
    return opened


def config(folder, **sections):
    return Config.model_validate({"connections": {}, "jobs": [], **sections}, context={"folder": folder})


def test_opening_costs_no_call_and_a_write_costs_one(store, azurite, table, wire):
    again = AzureTablesStore.from_connection_string(azurite, table)
    again.put("case", "a", b"two", again.put("case", "a", b"one", None))
    assert wire.calls == ["POST", "PUT"]


def test_writes_whose_replies_are_lost_count_as_done(store, wire):
    wire.lose_next_reply()
    etag = store.put("case", "a", b"one", None)
    wire.lose_next_reply()
    etag = store.put("case", "a", b"two", etag)
    assert store.get("case", "a") == ("a", b"two", etag)
    wire.lose_next_reply()
    store.delete("case", "a", etag)
    assert store.get("case", "a") is None


def test_a_lost_reply_counts_as_done_even_after_another_writer_built_on_it(store, wire):
    etag = store.put("case", "a", b"one", None)
    wire.lose_next_reply(meanwhile=lambda: store.put("case", "a", b"theirs", store.get("case", "a").etag))
    etag = store.put("case", "a", b"mine", etag)
    with pytest.raises(Conflict):
        store.put("case", "a", b"mine again", etag)
    assert store.get("case", "a").body == b"theirs"


def test_a_scan_reads_past_the_first_page(store):
    for batch in range(11):
        rows = ({"RowKey": f"{batch}-{n}", "key": f"{batch}-{n}"} for n in range(100))
        store._client.submit_transaction(
            [("create", {"PartitionKey": "k", "writers": "w", **r}) for r in rows]
        )
    assert len(list(store.scan("k"))) == 1100


@pytest.mark.parametrize("fault", ["wrong key", "no server"])
def test_a_store_that_cannot_be_used_is_never_empty_and_shows_no_key(azurite, table, fault):
    if fault == "wrong key":
        broken = azurite.replace("AccountKey=Eby8", "AccountKey=Xby8")
    else:
        broken = re.sub(r":\d+/", f":{free_ports(1)[0]}/", azurite)
    store = AzureTablesStore.from_connection_string(broken, table)
    for call in (
        lambda: store.get("k", "a"),
        lambda: store.scan("k"),
        lambda: store.put("k", "a", b"", None),
    ):
        with pytest.raises(StateError, match=f"state table {table}") as refusal:
            call()
        assert "by8vdM02" not in "".join(traceback.format_exception(refusal.value))


def test_the_default_is_a_file_beside_the_config(tmp_path):
    open_store(config(tmp_path)).close()
    assert (tmp_path / "copywatch.db").exists()


def test_in_azure_the_default_is_the_apps_own_storage(tmp_path, monkeypatch, azurite, table):
    monkeypatch.setenv("WEBSITE_SITE_NAME", "app")
    monkeypatch.setenv("AzureWebJobsStorage", azurite)
    open_store(config(tmp_path)).put("test", table, b"one", None)
    named = config(tmp_path, state={"type": "azure_tables", "connection_string": azurite})
    assert open_store(named).get("test", table).body == b"one"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("setting", "value"),
    [("accountName", "acme"), ("tableServiceUri", "https://acme.table.core.windows.net/")],
)
def test_keyless_storage_is_found_from_the_hosts_settings(tmp_path, monkeypatch, setting, value):
    monkeypatch.setenv("WEBSITE_SITE_NAME", "app")
    monkeypatch.setenv(f"AzureWebJobsStorage__{setting}", value)
    client = open_store(config(tmp_path))._client
    assert client.url.rstrip("/") == "https://acme.table.core.windows.net"
    assert client.credential.get_token().token == "fixed-test-token"


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"type": "sqlite"}, "share no disk"),
        (None, "AzureWebJobsStorage__tableServiceUri"),
        ({"type": "azure_tables", "connection_string": "hunter2"}, "not one for Azure Storage"),
    ],
)
def test_in_azure_a_store_that_cannot_work_is_refused(tmp_path, monkeypatch, state, message):
    monkeypatch.setenv("WEBSITE_SITE_NAME", "app")
    with pytest.raises(UsageError, match=message):
        open_store(config(tmp_path, state=state))
