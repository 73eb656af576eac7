import random

import pytest

from copywatch.base.errors import StateError
from copywatch.state.store import LARGEST_BODY, Conflict, Document


def test_a_new_store_is_empty(store):
    assert store.get("case", "a") is None
    assert list(store.scan("case")) == []


def test_another_instance_reads_what_was_written(store, reopen):
    etag = store.put("case", "a", b"one", None)
    assert reopen().get("case", "a") == Document("a", b"one", etag)


def test_only_the_first_creator_wins(store):
    store.put("case", "a", b"one", None)
    with pytest.raises(Conflict):
        store.put("case", "a", b"one", None)


def test_an_outdated_etag_neither_replaces_nor_deletes(store):
    outdated = store.put("case", "a", b"one", None)
    store.put("case", "a", b"two", outdated)
    with pytest.raises(Conflict):
        store.put("case", "a", b"three", outdated)
    with pytest.raises(Conflict):
        store.delete("case", "a", outdated)
    assert store.get("case", "a").body == b"two"


def test_a_deleted_document_can_be_deleted_again_but_not_replaced(store):
    etag = store.put("case", "a", b"one", None)
    store.delete("case", "a", etag)
    store.delete("case", "a", etag)
    with pytest.raises(Conflict):
        store.put("case", "a", b"two", etag)
    assert store.get("case", "a") is None


def test_a_key_is_any_text_and_a_scan_keeps_to_its_kind(store):
    keys = [
        "",
        " ",
        "a",
        "A",
        "a/b\\c#d?e",
        "o'x' or 1 eq 1",
        "t\tn\n\x00\x7f",
        "é表🙂",
        "%2F",
        "12",
        "k" * 5000,
    ]
    kind = "it's/a kind"
    for key in keys:
        store.put(kind, key, key.encode(), None)
    store.put("other", "a", b"other", None)
    assert [(found.key, found.body) for found in store.scan(kind)] == [(k, k.encode()) for k in sorted(keys)]
    assert [store.get(kind, key).key for key in keys] == keys


def test_the_largest_body_is_kept_and_a_shorter_one_leaves_none_of_it(store):
    body = random.Random(1).randbytes(LARGEST_BODY)
    store.put("case", "a", body, None)
    [found] = store.scan("case")
    assert found.body == body
    store.put("case", "a", b"short", found.etag)
    assert store.get("case", "a").body == b"short"


def test_a_body_over_the_limit_is_refused(store):
    with pytest.raises(StateError, match="over the limit of 900,000 bytes"):
        store.put("case", "a", bytes(LARGEST_BODY + 1), None)
