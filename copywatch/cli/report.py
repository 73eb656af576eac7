"""`copywatch report`"""

from pathlib import Path
from typing import Annotated

import typer

from copywatch.base.errors import UsageError
from copywatch.cli.options import ConfigFile, FirstDay, JobName, LastDay, Now, TableName


def report(
    output: Annotated[Path, typer.Option(metavar="F.html", help="Where to write the page.")],
    first: FirstDay = None,
    last: LastDay = None,
    job: JobName = None,
    table: TableName = None,
    config: ConfigFile = None,
    now: Now = None,
) -> None:
    """Write the status page as one file. It reads the stored state, and checks and sends nothing."""
    from copywatch.config.loading import config_path, load_config
    from copywatch.context import open_context
    from copywatch.page.rendering import render_page
    from copywatch.page.request import PageRequest
    from copywatch.status.liveness import refuse_the_past

    path = (config or config_path()).absolute()  # The page is read far from this folder.
    request = PageRequest(first_day=first, last_day=last, job=job, table=table, config=path)
    with open_context(load_config(config), now) as context:
        refuse_the_past(context)
        page = render_page(context, request)
    try:
        # A slip of the tab key must not cost the config or the state.
        if output.suffix.lower() not in (".html", ".htm") and output.is_file() and output.stat().st_size:
            raise UsageError(f"{output} exists and is not an .html file. Give another --output.")
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{output} cannot be written: {error.strerror}. Give another --output.") from None
    typer.echo(f"Wrote {output}.")
