from unittest.mock import patch

import pytest

from copywatch.state.incidents import IncidentBook
from tests.support.simulation import Simulation

pytestmark = pytest.mark.slow


def test_no_incident_or_alert_is_lost_or_doubled_under_faults(tmp_path):
    done = Simulation(tmp_path, seed=1).run(faults=400)
    assert all(trouble.count for trouble in done.troubles.values())
    assert {"store put: lost reply", "webhook send: crash after", "Teams outage"} <= done.faults.keys()


def test_the_simulation_notices_an_alert_that_is_marked_before_it_is_sent(tmp_path):
    def hasty(book, channel):
        alerts = careful(book, channel)
        for alert in alerts:
            book.mark_delivered(alert.incident.subject, {alert.id}, channel)
        return alerts

    careful = IncidentBook.pending
    with (
        patch.object(IncidentBook, "pending", hasty),
        pytest.raises(AssertionError, match="never told"),
    ):
        Simulation(tmp_path, seed=1).run(faults=400)
