"""An install from the wheel, on a machine that has none of ODBC's or Kerberos's libraries."""

import json
import os
import subprocess
import sys

import pytest
import yaml

from tests.support.needs import ROOT, need
from tests.support.watched import numbered, without

pytestmark = pytest.mark.slow

LIBRARIES = "libodbc.so.2 libodbcinst.so.2 libltdl.so.7 libkrb5.so.3 libgssapi_krb5.so.2"


def test_it_reconciles_a_sql_server_table(watch, tmp_path):
    need(sys.platform == "linux", "Linux")
    site, broken = tmp_path / "site", tmp_path / "lib"
    offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", site, ROOT], check=True)
    broken.mkdir()
    for name in LIBRARIES.split():  # The loader finds these first, and gives up.
        (broken / name).touch()

    def python(*arguments):
        settings = os.environ | {"LD_LIBRARY_PATH": str(broken), "PYTHONPATH": str(site)}
        return subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=settings, capture_output=True, text=True
        )

    probe = python("-c", "import copywatch; print(copywatch.__file__); import pyodbc")
    assert (probe.stdout.startswith(str(site)), "libodbc.so.2" in probe.stderr) == (True, True)

    copy = watch("sqlserver")
    copy.fill(numbered(9), without(numbered(9), 4))
    text = f"Driver={{ODBC Driver 18 for SQL Server}};Server={copy.source.address};Database=db;Uid=me;Pwd=x1;"
    copy.config["connections"]["from"] = {
        "type": "sqlserver",
        "connection_string": f"{text}TrustServerCertificate=yes",
    }
    copy.path.write_text(yaml.safe_dump(copy.config))
    checked = python(site / "bin" / "copywatch", "check", "--format", "json")
    found = [(each["kind"], each["keys"]) for each in json.loads(checked.stdout)["findings"]]
    assert found == [("rows_missing", [[4]])]
