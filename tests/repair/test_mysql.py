"""Printed statements, run on MySQL and MariaDB in a session that is set up unlike copywatch's own."""

from datetime import UTC

import pytest
import yaml

from tests.support.engines import MYSQLS
from tests.support.repairs import held, mend
from tests.support.watched import COLUMNS, at, numbered

pytestmark = pytest.mark.parametrize("name", MYSQLS)


def test_keys_that_differ_only_to_the_eye_are_mended_apart(watch, name):
    copy = watch(name, name)
    keys = ("a", "A", "á", "a ", "b\\'", "c")
    rows = [(key, at(place).replace(tzinfo=UTC)) for place, key in enumerate(keys)]
    copy.fill(rows, [rows[0], rows[5], rows[5]], {"id": "varchar(9)", "changed": "timestamptz"})
    for side in (copy.source, copy.destination):
        side.execute("SET sql_mode = 'ANSI_QUOTES,TRADITIONAL,ONLY_FULL_GROUP_BY', time_zone = '-08:00'")
    mend(copy)
    assert {key for (key,) in held(copy, "id")} == set(keys)


def test_ddl_creates_and_widens(watch, cli, name):
    copy = watch(name, name)
    source = COLUMNS | {"id": "bigint unsigned", "note": "varchar(20)"}
    narrow = COLUMNS | {"id": "int NOT NULL", "note": "varchar(3) character set latin1"}
    copy.fill([], [(*row, "é") for row in numbered(1)], source, narrow)
    copy.path.write_text(yaml.safe_dump(copy.config))
    create, widen, _ = cli("ddl", "--config", copy.path).stdout.split(";")
    widest = (2**64 - 1, at(2), "😀" * 20)
    copy.destination.execute(widen)
    copy.destination.insert("dst", [widest])
    assert held(copy, "note") == [("é",), (widest[2],)]
    copy.destination.execute("DROP TABLE dst")
    copy.destination.execute(create)
    copy.destination.insert("dst", [widest])
    assert held(copy, "id, note") == [widest[::2]]
