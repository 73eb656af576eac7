import os
from datetime import timedelta

import pytest

from tests.support.files import Folder
from tests.support.watched import NOW, Watched

COLUMNS = {"id": "bigint", "name": "text", "amount": "decimal(24,2)", "day": "date"}


class Landing(Watched):
    """Files in a folder, copied to a table."""

    def put(self, name, content, hours=-5):
        path = self.source.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(path, ((NOW + timedelta(hours=hours)).timestamp(),) * 2)
        return path

    def orders(self, name, ids, hours=-5, text="n"):
        lines = "".join(f"{n},{text}{n},{n}.50,2026-01-02\n" for n in ids)
        return self.put(f"orders/{name}", "id,name,amount,day\n" + lines, hours)

    def standing(self, hours=0):
        return next(look["standing"] for look in self.check(hours=hours).result["checked"] if look["table"])

    def arrived(self, ids, rows=()):
        self.destination.write("dst", COLUMNS, [*((n, f"n{n}", f"{n}.50", "2026-01-02") for n in ids), *rows])


@pytest.fixture
def landing(tmp_path, cli, engines):
    made = Landing(tmp_path, cli, Folder(tmp_path), engines("delta"))
    del made.table["watermark"]
    made.table["source"] = {"files": "orders/*"}
    made.ran(-2)
    return made


@pytest.fixture
def loaded(landing):
    """Ten rows of one file have been loaded, and checked."""

    def load(**settings):
        landing.table |= settings
        path = landing.orders("1.csv", range(10))
        landing.arrived(range(10))
        assert landing.standing() == "whole"
        return path

    return load
