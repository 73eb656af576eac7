"""Runs function_app.py under Microsoft's Python worker library, in a process of its own.

The library indexes an app once per process, and the app reads its settings as it is indexed.
"""

import asyncio
import json
import os
import subprocess
import sys
from datetime import datetime, timedelta
from importlib.util import find_spec
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from tests.support.needs import ROOT, need


class Worker:
    """`bindings` holds each function's bindings, by its name. The app's clock is `ahead` of the real one."""

    ahead = timedelta()

    def __init__(self, **settings):
        if sys.version_info < (3, 13):
            pytest.skip("Microsoft's worker library needs Python 3.13")
        need(find_spec("azure_functions_runtime"), "azure-functions-runtime")
        self._process = subprocess.Popen(
            [sys.executable, "-m", "tests.support.worker"],
            cwd=ROOT,
            env=os.environ | {name: str(value) for name, value in settings.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.bindings = self._answer()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate(timeout=30)

    def call(self, function, value, kind="json", **metadata):
        """Invokes the function with its trigger's value. Returns its output bindings; fails if it raised."""
        value = value if isinstance(value, str) else json.dumps(value)
        call = [function, value, kind, metadata, self.ahead.total_seconds()]
        print(json.dumps(call), file=self._process.stdin, flush=True)
        answer = self._answer()
        assert answer["error"] is None, answer["error"]
        return answer["outputs"]

    def _answer(self):
        line = self._process.stdout.readline()
        assert line, "The worker ended. Its standard error says why."
        return json.loads(line)


def _index():
    import azure_functions_runtime as runtime

    protos = MagicMock(RpcFunctionMetadata=SimpleNamespace, FunctionMetadataResponse=SimpleNamespace)
    protos.BindingInfo.out, protos.BindingInfo.inout = 1, 2
    init = SimpleNamespace(capabilities={}, function_app_directory=str(ROOT))
    request = SimpleNamespace(
        request=SimpleNamespace(worker_init_request=init), properties={"protos": protos}
    )
    asyncio.run(runtime.worker_init_request(request))
    assert not protos.RpcException.called, protos.RpcException.call_args
    runtime.start_threadpool_executor()
    found = asyncio.run(runtime.functions_metadata_request(None)).function_metadata_results
    return {function.name: function for function in found}


def _serve():
    from azure_functions_runtime.bindings.datumdef import Datum
    from azure_functions_runtime.native_invocation import run_invocation_sync

    from copywatch.azure import credentials
    from copywatch.service import wiring
    from tests.conftest import FixedCredential

    credentials.credential = FixedCredential
    answers, sys.stdout = sys.stdout, sys.stderr
    functions = _index()
    bindings = {name: [json.loads(raw) for raw in found.raw_bindings] for name, found in functions.items()}
    print(json.dumps(bindings), file=answers, flush=True)
    for line in sys.stdin:
        name, value, kind, metadata, ahead = json.loads(line)
        wiring.datetime = SimpleNamespace(now=lambda zone, by=ahead: datetime.now(zone) + timedelta(0, by))
        [trigger] = [binding["name"] for binding in bindings[name] if binding["type"].endswith("Trigger")]
        metadata = {key: Datum(json.dumps(item), "json") for key, item in metadata.items()}
        _, ok, _, outputs, error, _ = run_invocation_sync(
            "1", functions[name].function_id, [(trigger, Datum(value, kind))], metadata
        )
        answer = {"error": None if ok else str(error), "outputs": outputs}
        print(json.dumps(answer, default=lambda datum: datum.value), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
