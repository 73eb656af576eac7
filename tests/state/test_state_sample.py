"""The sample stands for users' state. If it no longer opens, change the code and not the sample."""

import json
import zlib
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

import pytest
from pydantic import TypeAdapter

from copywatch.base.errors import StateError
from copywatch.service.health import examine
from copywatch.service.tick import tick
from copywatch.state.azure_tables import AzureTablesStore
from copywatch.state.catalogue import State
from copywatch.state.codecs import codec
from copywatch.state.migrations import migrated
from copywatch.state.records import FORMAT
from copywatch.state.sqlite import SqliteStore
from tests.support.needs import ROOT

SAMPLES = {
    number: json.loads((ROOT / f"tests/state/state_format_{number}.json").read_bytes())
    for number in range(1, FORMAT + 1)
}


@pytest.fixture(params=SAMPLES)
def sample(request):
    return SAMPLES[request.param]


@pytest.fixture(params=["sqlite", "azure_tables"])
def store(request, tmp_path, sample):
    if request.param == "sqlite":
        opened = SqliteStore(tmp_path / "state.db")
    else:
        opened = AzureTablesStore.from_connection_string(
            request.getfixturevalue("azurite"), f"t{uuid4().hex}"
        )
    with closing(opened):
        for document in sample:
            opened.put(document["kind"], document["key"], packed(document["body"]), None)
        yield opened


def packed(body):
    return zlib.compress(json.dumps(body).encode())


def facts(value, place=()):
    """Each value with the names that lead to it. Not its position, since sets are stored as lists."""
    if isinstance(value, dict):
        return {fact for name, item in value.items() for fact in facts(item, (*place, name))}
    return (
        {fact for item in value for fact in facts(item, place)}
        if isinstance(value, list)
        else {(place, value)}
    )


def test_the_sample_holds_every_kind_of_record():
    kinds = {records.kind for records in State(None).kinds} - {"probe"}  # `doctor` deletes its own.
    assert kinds == {document["kind"] for document in SAMPLES[FORMAT]}


def test_every_record_opens_with_nothing_dropped(store, sample):
    kinds = {records.kind: records for records in State(store).kinds}
    for document in sample:
        record = kinds[document["kind"]].get(document["key"])
        stored = migrated(document["kind"], deepcopy(document["body"]["record"]), document["body"]["format"])
        assert facts(stored) <= facts(TypeAdapter(type(record)).dump_python(record, mode="json"))


def test_records_are_read_and_written_as_pydantic_itself_would(store, sample):
    kinds = {records.kind: records for records in State(store).kinds}
    for document in sample:
        record = kinds[document["kind"]].get(document["key"])
        stored = migrated(document["kind"], deepcopy(document["body"]["record"]), document["body"]["format"])
        adapter = TypeAdapter(type(record))
        assert repr(record) == repr(adapter.validate_python(stored))
        assert codec(type(record)).writer.to_json(record) == adapter.dump_json(record)


def test_a_tick_goes_on_from_the_sample_and_sends_what_was_pending(store, site):
    site.now += timedelta(days=2)
    tick(replace(site.service, store=store))
    assert any("rows_missing" in alert for card in site.cards() for alert in card)


def test_a_newer_format_stops_the_tick_and_shows_in_health(store, site):
    site.now += timedelta(days=2)
    store.put("duty", "newer", packed({"format": FORMAT + 1, "record": {}}), None)
    service = replace(site.service, store=store)
    with pytest.raises(StateError, match="Upgrade copywatch"):
        tick(service)
    assert any(f"has format {FORMAT + 1}" in problem for problem in examine(service)["problems"])
