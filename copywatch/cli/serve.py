"""`copywatch serve`"""

import gc
import logging
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from copywatch.cli.options import ConfigFile


def serve(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="On 127.0.0.1. With 0, any that is free.")
    ] = 7071,
    config: ConfigFile = None,
) -> None:
    """Run the schedule on this machine, and serve the status page with its actions, until Ctrl-C."""
    from copywatch.config.loading import config_path
    from copywatch.page.loopback import LoopbackServer

    gc.set_threshold(100_000)  # Unlike the other commands, it runs for long.
    with LoopbackServer(config or config_path(), port) as server, suppress(KeyboardInterrupt):
        logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        print(f"Status page: {server.url}\nChecking now, and then on schedule. Ctrl-C stops.", flush=True)
        server.run()
    print("Stopped.", flush=True)
    sys.stderr.flush()
    os._exit(0)  # Python would wait for a query that is under way. Each write of the state is whole.
