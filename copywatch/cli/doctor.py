"""`copywatch doctor`"""

from typing import Annotated

import typer

from copywatch.cli.options import ConfigFile, JobName, TableName


def doctor(
    config: ConfigFile = None,
    job: JobName = None,
    table: TableName = None,
    send_test_card: Annotated[
        bool, typer.Option("--send-test-card", help="Post a message marked as a test to each channel.")
    ] = False,
    discard: Annotated[
        bool, typer.Option("--discard-damaged", help="First delete the state's damaged records.")
    ] = False,
) -> None:
    """Try everything in the config, and print the grant, role or setting that is missing. Exits 0 or 3."""
    from rich.console import Console
    from rich.text import Text

    from copywatch.base.trials import Level
    from copywatch.config.loading import load_config
    from copywatch.doctor.examination import examine
    from copywatch.doctor.page import print_results
    from copywatch.doctor.state import discard_damaged
    from copywatch.reports.plain import printable

    loaded = load_config(config, all_set=True)
    for sentence in discard_damaged(loaded) if discard else ():
        print(printable(sentence))
    with Console(stderr=True).status("") as status:
        results = examine(
            loaded,
            job=job,
            table=table,
            send_test_card=send_test_card,
            progress=lambda what: status.update(Text(f"Trying {printable(what)}")),
        )
    print_results(results)
    raise typer.Exit(3 if any(result.level is Level.FAILED for result in results) else 0)
