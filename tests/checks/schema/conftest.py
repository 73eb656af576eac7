import pytest

from tests.support.watched import at

ORDERS = {"id": "int", "changed": "timestamp", "amount": "int", "note": "text"}


@pytest.fixture
def orders(watch, webhook):
    """A faithful copy between two PostgreSQL tables, whose first check has taken the snapshot."""
    watched = watch("postgres", "postgres")
    rows = [(number, at(number), number, "n") for number in range(1, 21)]
    watched.fill(rows, rows, ORDERS, key=["id"])
    watched.config["alerts"] = [{"type": "teams", "url": webhook.url}]
    assert watched.check().counts == {}
    return watched


@pytest.fixture
def light():
    """Call it for a check that reads only the catalogues."""
    from datetime import timedelta

    from copywatch.config.loading import load_config
    from copywatch.watch.check import run_check
    from copywatch.watch.steps import Depth
    from tests.support.watched import NOW

    return lambda watched, hours: run_check(
        load_config(watched.path), NOW + timedelta(hours=hours), depth=Depth.LIGHT
    )
