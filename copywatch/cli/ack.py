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
    from copywatch.context import open_context
    from copywatch.reports.text import print_lines

    with open_context(load_config(config), now) as context:
        incident = acknowledge(context, incident_id)
    print_lines(
        f"Acknowledged {incident.id} ({incident.subject.title}). "
        "It still tells of getting worse and of recovery."
    )
