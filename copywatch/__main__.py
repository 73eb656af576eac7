"""The command as a process."""

import os
import sys

from copywatch.base.deadlines import left_behind
from copywatch.cli import main


def run() -> None:
    try:
        main()
    except SystemExit as stop:
        if left_behind and isinstance(stop.code, int):  # A driver's teardown would wait for its stuck call.
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(stop.code)
        raise


if __name__ == "__main__":
    run()
