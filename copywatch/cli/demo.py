"""`copywatch demo`"""

import shlex
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp

from copywatch.base.errors import UsageError


def demo() -> None:
    """Play the failure story on embedded parts. It needs no account, server or network."""
    from rich.console import Console

    from copywatch.demo.stage import Stage
    from copywatch.demo.story import LENGTH, play

    try:
        folder = Path(mkdtemp(prefix="copywatch-demo-"))
    except OSError:
        raise UsageError(
            "The demo needs a temporary folder. Set TMPDIR to one that can be written."
        ) from None
    try:
        stage = Stage(folder, Console(), datetime.now(UTC).replace(second=0, microsecond=0) - LENGTH)
        incident = play(stage)
        page = stage.write_page()
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    stage.act("Your turn")
    stage.say("That incident is still open. The demo's tables, config and state are kept, so try:")
    for verb in ("explain", "repair"):
        print("  " + shlex.join([*_program(), verb, incident, "--config", str(stage.config_file)]))
    print(f"\nStatus page: {page}")
    print("To watch on, with buttons on the page to acknowledge, explain and accept:")
    print("  " + shlex.join([*_program(), "serve", "--config", str(stage.config_file)]))


def _program() -> list[str]:
    """As it was started: `make demo` leaves its environment off the PATH."""
    started = Path(sys.argv[0])
    if started.stem != "copywatch":
        return [sys.executable, "-m", "copywatch"]
    return ["copywatch" if shutil.which("copywatch") == str(started) else str(started)]
