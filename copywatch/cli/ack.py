"""`copywatch ack`"""

from copywatch.cli.options import ConfigFile, IncidentId, Now


def ack(
    incident_id: IncidentId,
    config: ConfigFile = None,
    now: Now = None,
) -> None:
    """Say that someone is on an incident. It still tells of getting worse and of recovery."""
    from copywatch.actions.on_call import acknowledge
    from copywatch.config.loading import load_config
    from copywatch.reports.text import print_lines

    incident = acknowledge(load_config(config), incident_id, now)
    print_lines(
        f"Acknowledged {incident.id} ({incident.subject.title}). "
        "It still tells of getting worse and of recovery."
    )
