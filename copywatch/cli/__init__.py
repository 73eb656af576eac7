"""The `copywatch` command. Each command imports what it needs when it runs, to keep start-up short."""

import io
import sys
from copy import copy
from typing import Annotated

import typer

from copywatch.base import errors
from copywatch.cli import (
    accept,
    check,
    ddl,
    demo,
    doctor,
    history,
    incidents,
    init,
    offline,
    on_call,
    repair,
    report,
    serve,
)

_HINTS: dict[type[Exception], str] = {
    errors.AboutConnection: " Mute each job that uses it, with --job.",
    errors.AlreadyResolved: " `copywatch incidents` lists the open ones.",
    errors.NoKeyColumn: " Set `key` in the config, or leave out --keys.",
    errors.NoKeys: " Leave out --keys.",
    errors.ReasonMissing: ' Add --reason "…".',
}

app = typer.Typer(
    help="Proves which rows a Fabric Copy Job lost, says why, and tells Teams once.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"copywatch {version('copywatch')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


app.command()(demo.demo)
app.command()(check.check)
app.command()(report.report)
app.command()(history.history)
app.command()(serve.serve)
app.command()(offline.replay)
app.command()(init.init)
app.command()(offline.lint)
app.command()(accept.accept)
app.command()(ddl.ddl)
app.command()(doctor.doctor)
app.command()(incidents.incidents)
app.command()(repair.explain)
app.command()(repair.repair)
app.command()(on_call.ack)
app.command()(on_call.mute)
app.command()(on_call.digest)


def _only(name: str) -> typer.Typer:
    """Typer studies the options of every command before it runs one."""
    asked = copy(app)
    named = [each for each in app.registered_commands if each.callback and each.callback.__name__ == name]
    asked.registered_commands = named or app.registered_commands
    return asked


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows has a code page, which lacks most names.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _only("".join(sys.argv[1:2]))(prog_name="copywatch")
    except (errors.UsageError, errors.StateError) as error:
        print(f"copywatch: {error}{_HINTS.get(type(error), '')}", file=sys.stderr)
        sys.exit(2 if isinstance(error, errors.UsageError) else 3)
