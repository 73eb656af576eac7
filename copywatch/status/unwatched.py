"""The Copy Jobs that a polled workspace holds, and the config does not name."""

from copywatch.context import Context


def unwatched_jobs(context: Context) -> list[str]:
    """Matched as the run source matches them: by `item_id`, and failing that by name."""
    workspaces = {source.workspace_id for source in context.config.runs if source.type == "fabric"}
    inventories = filter(None, map(context.state.inventories.get, workspaces))
    listed = {item_id: name for inventory in inventories for item_id, name in inventory.copy_jobs.items()}
    jobs = context.config.jobs
    ids = {job.item_id.lower() for job in jobs if job.item_id}
    names = {job.name.casefold() for job in jobs if (job.item_id or "").lower() not in listed}
    return sorted(
        name for item_id, name in listed.items() if item_id not in ids and name.casefold() not in names
    )
