"""The two ways to reach the page over HTTP, around a real copy that has lost rows."""

import json
import os
from base64 import b64encode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import duckdb
import yaml
from azure.functions import HttpRequest, QueueMessage

import function_app
from copywatch.page.loopback import LoopbackServer
from copywatch.service.queue import QUEUE
from tests.support.site import write_tables

ON_CALL = "0a1b2c3d-0000-4000-8000-000000000001"
TEAM = "0a1b2c3d-0000-4000-8000-0000000000aa"


def write_config(folder, **sections):
    """`orders` lacks rows 3 and 7."""
    write_tables(folder / "from.duckdb")
    with duckdb.connect(folder / "to.duckdb") as db:
        db.execute(f"ATTACH '{folder / 'from.duckdb'}' AS s (READ_ONLY); CREATE TABLE orders AS FROM s.lossy")
    table = {"source": "whole", "destination": "orders", "key": "id", "watermark": "changed"}
    config = {
        "connections": {name: {"type": "duckdb", "path": f"{name}.duckdb"} for name in ("from", "to")},
        "jobs": [{"name": "crm", "source": "from", "destination": "to", "tables": [table]}],
    }
    path = folder / "copywatch.yaml"
    path.write_text(yaml.safe_dump(config | sections))
    return path


def signed_in(object_id=ON_CALL, sign_in_name="on-call@example.com", **claims):
    """The headers that App Service authentication adds."""
    claims |= {"http://schemas.microsoft.com/identity/claims/objectidentifier": object_id}
    claims |= {"preferred_username": sign_in_name}
    principal = {"auth_typ": "aad", "claims": [{"typ": typ, "val": val} for typ, val in claims.items()]}
    return {
        "X-MS-CLIENT-PRINCIPAL": b64encode(json.dumps(principal).encode()).decode(),
        "X-MS-CLIENT-PRINCIPAL-ID": object_id,
        "X-MS-CLIENT-PRINCIPAL-NAME": sign_in_name,
    }


@contextmanager
def served(config):
    with LoopbackServer(config, 0) as server:
        thread = Thread(target=server.run)
        thread.start()
        try:
            yield server.url
        finally:
            server.shutdown()
            thread.join()


class _Forwarder(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = f"http://{self.headers['Host']}{self.path}"
        reply = function_app.status(HttpRequest(self.command, url, headers=dict(self.headers), body=body))
        self.send_response(reply.status_code)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.get_body())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def functions_host():
    """Hands requests to the route, and the Storage queue's messages to their trigger."""
    from azure.core.exceptions import ResourceExistsError
    from azure.storage.queue import QueueClient, TextBase64DecodePolicy

    secret, stop = os.environ["AzureWebJobsStorage"], Event()  # noqa: SIM112
    queue = QueueClient.from_connection_string(secret, QUEUE, message_decode_policy=TextBase64DecodePolicy())
    with suppress(ResourceExistsError):  # Other tests share this Azurite.
        queue.create_queue()
    queue.clear_messages()

    def listen():
        while not stop.wait(0.05):
            if message := queue.receive_message():
                function_app.check_table(QueueMessage(body=message.content))
                queue.delete_message(message)

    with ThreadingHTTPServer(("127.0.0.1", 0), _Forwarder) as server, queue:
        threads = [Thread(target=listen), Thread(target=server.serve_forever, args=(0.05,))]
        for thread in threads:
            thread.start()
        try:
            function_app.tick(None)
            yield f"http://127.0.0.1:{server.server_port}/api/status"
        finally:
            stop.set()
            server.shutdown()
            for thread in threads:
                thread.join()
            queue.delete_queue()
