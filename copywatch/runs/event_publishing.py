"""Feeds the Event Grid topic, to which Fabric has no route of its own."""

from collections.abc import Sequence

from azure.core.credentials import AzureKeyCredential
from azure.core.exceptions import AzureError
from azure.core.messaging import CloudEvent
from azure.eventgrid import EventGridPublisherClient

from checks.history.errors import code_of, diagnose
from checks.runs import Run
from copywatch.azure import credentials
from copywatch.azure.transport import BoundedTransport
from copywatch.base.redaction import redact
from copywatch.config.jobs import JobConfig
from copywatch.config.services import EventsConfig
from copywatch.runs.event_parsing import FAILED

_SECONDS = 10


def publish_failures(config: EventsConfig, job: JobConfig, runs: Sequence[Run]) -> str | None:
    """Returns what went wrong, if anything did. The caller then links the failures itself."""
    if config.unset:
        return config.unset
    key = config.key.get_secret_value() if config.key else None
    try:
        with EventGridPublisherClient(
            config.topic,
            AzureKeyCredential(key) if key else credentials.credential(),
            retry_total=1,
            transport=BoundedTransport(_SECONDS),
        ) as client:
            client.send([_event(job, run) for run in runs])
    except (AzureError, ValueError) as error:
        return f"Publishing to Event Grid failed: {redact(error, [key or '']).rstrip('.')}."
    return None


def _event(job: JobConfig, run: Run) -> CloudEvent[dict[str, object]]:
    """In Fabric's own shape, so that one subscriber can take both."""
    item_id = job.item_id or run.item_id
    data = {
        "itemId": item_id,
        "itemName": job.name,
        "jobInstanceId": run.run_id,
        "jobStatus": "Failed",
        "jobStartTime": run.started_at.isoformat(),
        "jobEndTime": run.last_seen.isoformat(),
        "failureReason": {
            "errorCode": code_of(run.error_code, run.error),
            "message": diagnose(run.error_code, run.error)[1],
        },
    }
    return CloudEvent(
        "copywatch",
        FAILED,
        id=f"{job.name}/{run.run_id}",  # The same each time, so that subscribers can drop repeats.
        time=run.last_seen,
        subject=f"/items/{item_id or job.name}/jobs/instances/{run.run_id}",
        data={name: value for name, value in data.items() if value},
    )
