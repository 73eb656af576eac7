from unittest.mock import patch

import pytest

from copywatch.alerts import outbox
from tests.support.simulation import Simulation


def test_no_incident_or_alert_is_lost_or_doubled_under_faults(tmp_path):
    done = Simulation(tmp_path, seed=1).run(faults=400)
    assert all(trouble.count for trouble in done.troubles.values())
    assert {"store put: lost reply", "webhook send: crash after", "Teams outage"} <= done.faults.keys()


def test_the_simulation_notices_an_alert_that_is_marked_before_it_is_sent(tmp_path):
    def hasty(context, name, waiting, send):
        def marked_first(url, body):
            outbox._mark(context, name, context.incidents.pending(name))
            return send(url, body)

        return careful(context, name, waiting, marked_first)

    careful = outbox._serve
    with (
        patch.object(outbox, "_serve", hasty),
        pytest.raises(AssertionError, match="never told"),
    ):
        Simulation(tmp_path, seed=1).run(faults=400)
