import signal
import subprocess
import sys
from datetime import timedelta

import duckdb
import pytest
import requests

from copywatch.config.loading import load_config
from copywatch.context import open_context
from copywatch.state.schedules import Slots
from tests.page.hosts import served, write_config
from tests.support.needs import ROOT
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def test_serve_checks_at_once_tells_follows_its_config_and_stops(tmp_path, webhook, cli):
    config = write_config(tmp_path, alerts=[{"type": "webhook", "url": webhook.url}], digest={"at": "00:00"})
    command = [sys.executable, "-m", "copywatch", "serve", "--port", "0", "--config", config]
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as app:
        try:
            url = app.stdout.readline().split()[-1]
            health, port = url.replace("status", "health"), url.split(":")[2].split("/")[0]
            until(lambda: len(webhook.posts) == 2)
            alert, digest = (str(post) for post in webhook.posts)
            assert f"{url}#incident-" in alert
            assert "digest" in digest
            assert requests.get(health).json()["status"] == "ok"
            assert requests.get(url, headers={"Host": f"example.org:{port}"}).status_code == 403
            second = cli("serve", "--port", port, "--config", config)
            assert (second.exit_code, f"Port {port} is in use" in second.stderr) == (2, True)

            good = config.read_text()
            config.write_text(good + "jbos: []\n")
            until(lambda: "jbos" in requests.get(health).text)
            assert "2 rows are missing" in requests.get(url).text
            config.write_text(good.replace("name: crm", "name: renamed"))
            until(lambda: "renamed / orders" in requests.get(url).text)
        finally:
            app.send_signal(signal.SIGINT)
        out, errors = app.communicate(timeout=30)
    assert (app.returncode, out.splitlines()[-1], "Traceback" in errors) == (0, "Stopped.", False)


def test_a_new_start_checks_again_whatever_the_last_one_held(tmp_path, cli):
    config = write_config(tmp_path)
    with open_context(load_config(config)) as context:
        state = context.state
        with served(config):
            until(
                lambda: (
                    any(each.checked for _, each in state.schedules.items()) and not list(state.slots.items())
                )
            )
        state.slots.put("from", Slots({str(n): context.now + timedelta(minutes=25) for n in range(8)}))
        with duckdb.connect(tmp_path / "to.duckdb") as db:
            db.execute(f"ATTACH '{tmp_path / 'from.duckdb'}' AS s (READ_ONLY)")
            db.execute("INSERT INTO orders FROM s.whole WHERE id IN (3, 7)")
        assert len(state.incidents.open()) == 1
        with served(config):
            until(lambda: not state.incidents.open())
