"""The command as a process."""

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
    from copywatch.cli import main

    try:
        main()
    except SystemExit as stop:
        if left_behind and isinstance(stop.code, int):  # A driver's teardown would wait for its stuck call.
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(stop.code)
        raise
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
