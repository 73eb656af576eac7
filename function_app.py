"""Triggers only. Each imports what it needs when it runs, because start-up is capped at 30 s."""

import json
import os

import azure.functions as func

app = func.FunctionApp()


@app.timer_trigger(arg_name="timer", schedule="0 */5 * * * *")
def tick(timer: func.TimerRequest) -> None:
    from copywatch.service.tick import tick
    from copywatch.service.wiring import open_service

    with open_service() as service:
        tick(service)


@app.queue_trigger(arg_name="message", queue_name="copywatch-checks", connection="AzureWebJobsStorage")
def check_table(message: func.QueueMessage) -> None:
    from copywatch.service.wiring import open_service
    from copywatch.service.worker import work

    with open_service() as service:
        work(service, message.get_body())


@app.queue_trigger(arg_name="message", queue_name="copywatch-checks-poison", connection="AzureWebJobsStorage")
def poisoned(message: func.QueueMessage) -> None:
    from copywatch.service.wiring import open_service
    from copywatch.service.worker import give_up

    with open_service() as service:
        give_up(service, message.get_body())


@app.route(route="health", methods=["GET"], auth_level=func.AuthLevel.FUNCTION)
def health(req: func.HttpRequest) -> func.HttpResponse:
    from copywatch.service.health import health_report

    report = health_report()
    status = 503 if report["problems"] else 200
    return func.HttpResponse(json.dumps(report), status_code=status, mimetype="application/json")


# At two past, when no tick is starting and the channels' leases are likely to be free.
@app.timer_trigger(arg_name="timer", schedule="0 2 * * * *")
def digest(timer: func.TimerRequest) -> None:
    from copywatch.alerts.digest_sending import send_digests
    from copywatch.service.wiring import current_config

    send_digests(current_config())


@app.event_grid_trigger(arg_name="event")
def job_event(event: func.EventGridEvent) -> None:
    from copywatch.runs.event_parsing import as_sent
    from copywatch.service.wiring import current_config
    from copywatch.watch.events import link_event

    link_event(current_config(), as_sent(event))


# Anonymous here, since no link may hold a key. App Service authentication guards it instead.
@app.route(route="status", methods=["GET", "POST"], auth_level=func.AuthLevel.ANONYMOUS)
def status(req: func.HttpRequest) -> func.HttpResponse:
    from copywatch.page.serving import serve_page

    return serve_page(req)


# Registered only with its setting: a trigger that lacks its connection fails at every start.
if any(map(os.environ.get, ("COPYWATCH_EVENTSTREAM", "COPYWATCH_EVENTSTREAM__fullyQualifiedNamespace"))):

    @app.event_hub_message_trigger(
        arg_name="message",
        connection="COPYWATCH_EVENTSTREAM",
        # A connection string's EntityPath takes the place of this name.
        event_hub_name=os.environ.get("COPYWATCH_EVENTSTREAM_HUB", "eventstream"),
        cardinality=func.Cardinality.ONE,
    )
    def relay_eventstream(message: func.EventHubEvent) -> None:
        from copywatch.service.wiring import current_config
        from copywatch.watch.events import relay_events

        relay_events(current_config(), message.get_body())
