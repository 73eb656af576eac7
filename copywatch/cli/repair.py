"""`copywatch explain` and `copywatch repair`"""

from pathlib import Path
from typing import Annotated

import typer

from copywatch.cli.options import ConfigFile, Format, IncidentId, Now, Output


def explain(incident_id: IncidentId, config: ConfigFile = None, now: Now = None) -> None:
    """Tell an incident's story: the timeline, the cause, the proof, and SQL to see it for yourself."""
    from copywatch.config.loading import load_config
    from copywatch.context import open_context
    from copywatch.explain.story import story

    with open_context(load_config(config), now) as context:
        print("\n".join(story(context, context.state.incidents.find(incident_id), config)))


def repair(
    incident_id: IncidentId,
    keys: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Also write every affected key to this new file.")
    ] = None,
    config: ConfigFile = None,
    output: Output = Format.TEXT,
    now: Now = None,
) -> None:
    """Print a plan that mends an incident. Runs nothing. Exits 3 if the tables cannot be read."""
    from copywatch.config.loading import load_config
    from copywatch.context import open_context
    from copywatch.repair.keys_file import refuse_to_overwrite
    from copywatch.repair.plan import as_json, as_text
    from copywatch.repair.planning import plan_repair

    if keys:
        refuse_to_overwrite(keys)
    with open_context(load_config(config), now) as context:
        plan = plan_repair(context, context.state.incidents.find(incident_id), keys, config)
    print(as_json(plan) if output is Format.JSON else "\n".join(as_text(plan)))
    raise typer.Exit(3 if plan.unknown else 0)
