import time
from contextlib import closing

import pytest

from checks.findings import Unreadable
from copywatch.azure.fabric_api import FabricApi, api_path
from tests.support.fabric_server import WORKSPACE, FabricServer, fabric_error
from tests.support.loopback import Reply


@pytest.fixture
def api(fabric):
    with closing(FabricApi(fabric.endpoint)) as client:
        yield client


def refusal(call, *arguments):
    with pytest.raises(Unreadable) as raised:
        call(*arguments)
    return raised.value


def test_every_page_is_read_with_one_token(api, fabric, tokens):
    fabric.page_size = 2
    ids = [fabric.add_item(f"job {number}") for number in range(5)]
    assert [item["id"] for item in api.items(WORKSPACE)] == ids
    assert tokens == ["https://api.fabric.microsoft.com/.default"]


def test_neither_a_next_page_nor_a_redirect_takes_the_token_to_another_host(api, fabric):
    with FabricServer() as other:
        page = {"value": [], "continuationToken": "%2B%3D0", "continuationUri": other.endpoint}
        fabric.replies = [Reply(200, page), Reply(307, None, {"Location": other.endpoint})]
        assert "307" in refusal(api.items, WORKSPACE).cause
        assert other.requests == []


def test_pages_that_repeat_are_refused(api, fabric):
    fabric.routes["loop"] = {"value": [1], "continuationToken": "same"}
    assert "do not end" in refusal(list, api.pages("loop")).cause


def test_throttling_is_waited_out(api, fabric, waits):
    fabric.replies = [Reply(429, None, {"Retry-After": 20}), Reply(503)]
    assert api.items(WORKSPACE) == []
    assert waits == [20, 2]


@pytest.mark.parametrize(("retry_after", "waited"), [(1, [1, 1, 1]), (60, [60]), (3600, [])])
def test_waiting_is_bounded_in_attempts_and_time(api, fabric, waits, retry_after, waited):
    fabric.replies = [Reply(429, {"errorCode": "RequestBlocked"}, {"Retry-After": retry_after})] * 9
    assert "RequestBlocked" in refusal(api.items, WORKSPACE).cause
    assert waits == waited


def test_a_401_gets_one_new_token_and_then_names_the_tenant_setting(api, fabric, tokens):
    fabric.replies = [fabric_error(401, "TokenExpired")] * 3
    assert "Service principals can call Fabric public APIs" in refusal(api.items, WORKSPACE).advice
    assert [request.token for request in fabric.requests] == ["token-1", "token-2"]


def test_a_403_names_the_role_that_the_call_takes(api, fabric):
    fabric.replies = [fabric_error(403, "InsufficientPrivileges")] * 2
    assert "Viewer" in refusal(api.items, WORKSPACE).advice
    assert "Contributor" in refusal(api.definition, WORKSPACE, "item").advice


def test_a_long_running_operation_is_awaited(api, fabric, waits):
    item = fabric.add_item("crm", files={"copyjob-content.json": b"{}"})
    fabric.replies = [None, Reply(200, {"status": "Running"}, {"Retry-After": 5})]
    assert api.definition(WORKSPACE, item) == {"copyjob-content.json": b"{}"}
    assert waits == [0, 5]


@pytest.mark.parametrize(("status", "said"), [("Failed", "CorruptedPayload"), ("Running", "did not end")])
def test_an_operation_that_fails_or_never_ends_is_unreadable(api, fabric, waits, status, said):
    fabric.replies = [Reply(202, None, {"x-ms-operation-id": "op"})]
    state = {"status": status, "error": {"errorCode": "CorruptedPayload"}}
    fabric.routes["operations/op"] = Reply(200, state, {"Retry-After": 30})
    assert said in refusal(api.post, "anything").cause


def test_a_page_of_html_is_unreadable(api, fabric):
    fabric.replies = [Reply(200, b"<html>Sign in</html>")]
    assert "not JSON" in refusal(api.items, WORKSPACE).cause


def test_a_failed_sign_in_says_how_to_sign_in(api, monkeypatch):
    def no_identity():
        raise RuntimeError("No credential in the chain")

    monkeypatch.setattr("copywatch.azure.credentials.credential", no_identity)
    assert "az login" in refusal(api.items, WORKSPACE).advice


def test_an_id_stays_one_segment_of_the_path():
    assert api_path("items", "../a?b") == "items/..%2Fa%3Fb"


def test_a_call_gets_one_new_token_however_it_is_refused(api, fabric, tokens, waits):
    fabric.replies = [Reply(401), Reply(429, None, {"Retry-After": 0}), Reply(401)]
    assert "401" in refusal(api.items, WORKSPACE).cause
    assert [request.token for request in fabric.requests] == ["token-1", "token-2", "token-2"]


def test_clients_share_a_token_until_it_may_be_near_its_end(api, fabric, tokens, monkeypatch):
    with closing(FabricApi(fabric.endpoint)) as other:
        api.items(WORKSPACE)
        other.items(WORKSPACE)
    later = time.monotonic() + 300
    monkeypatch.setattr(time, "monotonic", lambda: later)
    api.items(WORKSPACE)
    assert [request.token for request in fabric.requests] == ["token-1", "token-1", "token-2"]
