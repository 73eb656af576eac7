"""The command as a process."""

import atexit
import gc
import os
import sys

from copywatch.base.deadlines import left_behind
from copywatch.base.late_methods import compile_dataclass_methods_late


def run() -> None:
    # Imports and fetched rows make many objects and almost no cycles, so collecting often is wasted time.
    gc.set_threshold(1_000_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # To look for them reads every package.
    compile_dataclass_methods_late()
    status: list[int] = []
    # To free every module takes a while. Handlers run in reverse, so each library's own comes before this.
    atexit.register(lambda: _end(*status) if status else None)
    from copywatch.cli import main

    try:
        main()
    except SystemExit as stop:
        if isinstance(stop.code, int):
            if left_behind:  # A driver's teardown would wait for its stuck call.
                _end(stop.code)
            status.append(stop.code)
        raise


def _end(status: int) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    run()
