"""`copywatch explain`"""

from copywatch.cli.options import ConfigFile, IncidentId, Now


def explain(
    incident_id: IncidentId,
    config: ConfigFile = None,
    now: Now = None,
) -> None:
    """Tell an incident's story: the timeline, the cause, the proof, and SQL to see it for yourself."""
    from copywatch.config.loading import load_config
    from copywatch.context import open_context
    from copywatch.explain.story import story

    with open_context(load_config(config), now) as context:
        print("\n".join(story(context, context.state.incidents.find(incident_id), config)))
