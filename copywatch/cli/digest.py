"""`copywatch digest`"""

import typer

from copywatch.base.errors import UsageError
from copywatch.cli.options import ConfigFile, Now


def digest(config: ConfigFile = None, now: Now = None) -> None:
    """Send today's digest to each channel that has not had it. Exits 3 if one could not be sent."""
    from copywatch.alerts.digest_sending import send_digests
    from copywatch.config.loading import load_config
    from copywatch.reports.text import print_lines

    loaded = load_config(config)
    if loaded.digest is None:
        print_lines("The config says `digest: off`, so nothing was sent.")
        return
    if not loaded.alerts:
        raise UsageError("The config has no channel to send a digest to. Add one under `alerts`.")
    # Unless the config names a time, whoever runs the command has chosen it.
    deliveries = send_digests(loaded, now, at_once="at" not in loaded.digest.model_fields_set)
    lines = [
        f"{d.channel}: not sent. {d.error}"
        if d.pending
        else f"{d.channel}: {'sent' if d.sent else 'already sent'}."
        for d in deliveries
    ]
    print_lines(*lines or [f"The digest is not due until {loaded.digest.at:%H:%M} {loaded.digest.timezone}."])
    raise typer.Exit(3 if any(delivery.pending for delivery in deliveries) else 0)
