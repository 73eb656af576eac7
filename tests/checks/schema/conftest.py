import pytest


@pytest.fixture
def light():
    """Call it for a check that reads only the catalogues."""
    from datetime import timedelta

    from copywatch.base.depth import Depth
    from copywatch.config.loading import load_config
    from copywatch.watch.check import run_check
    from tests.support.watched import NOW

    return lambda watched, hours: run_check(
        load_config(watched.path), NOW + timedelta(hours=hours), depth=Depth.LIGHT
    )
