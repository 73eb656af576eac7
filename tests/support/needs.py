"""What a test needs from the machine, and where `tools/install` puts it."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"
NODE_MODULES = TOOLS / "node_modules"
CONDA = TOOLS / "conda"
SPARK = TOOLS / "spark"
SCRIPTDOM = TOOLS / "Microsoft.SqlServer.TransactSql.ScriptDom.dll"
DOTNET_ENV = {
    "CONDA_PREFIX": str(CONDA),  # Bicep's launcher finds its DLL through this.
    "DOTNET_ROOT": str(CONDA / "lib" / "dotnet"),
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}


def need(ok, name):
    """Skips the test by name. In CI it fails, so that a green run means that everything ran."""
    if ok:
        return
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(f"{name} is not installed, and CI must run every test.", pytrace=False)
    pytest.skip(f"needs {name}", allow_module_level=True)
