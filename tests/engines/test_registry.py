import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

from copywatch.config.connections import Connection
from copywatch.engines.registry import ENGINES

ROOT = Path(__file__).parents[2]
MAY_NAME = ("copywatch/engines/", "copywatch/config/", "copywatch/demo/", "copywatch/cli/ddl.py")
NAMES = re.compile(
    r"(?i)postgres|sql[ _]?server|duck_?db|(?<![a-z])(delta|t-?sql|spark(?!line))|psycopg|odbc|mysql|mariadb"
)


def test_no_other_module_names_an_engine():
    files = [ROOT / "function_app.py", *ROOT.glob("checks/**/*.py"), *ROOT.glob("copywatch/**/*.py")]
    named = [
        f"{path}: {line.strip()}"
        for path in files
        if not path.relative_to(ROOT).as_posix().startswith(MAY_NAME)
        for line in path.read_text(encoding="utf-8").splitlines()
        if NAMES.search(line)
    ]
    assert named == []


def test_each_type_of_connection_has_an_engine():
    classes = get_args(get_args(Connection)[0])
    assert {get_args(each.model_fields["type"].annotation)[0] for each in classes} == set(ENGINES)


def test_the_registry_loads_no_driver():
    code = "import sys, copywatch.engines.registry as r; dict(r.ENGINES); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"psycopg", "pyodbc", "mssql_python", "duckdb", "deltalake", "sqlglot", "requests"} & set(
        loaded
    )
