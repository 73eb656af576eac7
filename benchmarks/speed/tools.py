"""How each tool is run on a scenario, and whether its answer is right."""

import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import yaml

from benchmarks.speed.scenarios import Scenario

PEERS = Path(".tools/peers").resolve()
NOW, EARLIER = "2026-06-04T00:00:00Z", "2026-06-01T00:00:00Z"


@dataclass(frozen=True)
class Site:
    port: int
    lake: Path
    scratch: Path

    def dsn(self, database: str) -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"


# The command, and a test of its output.
Prepared = tuple[list[str], Callable[[str], bool]]


def floor(scenario: Scenario, site: Site) -> Prepared:
    sources, copies = (",".join(table.name for table in side) for side in (scenario.sources, scenario.copies))
    destination = str(site.lake) if scenario.delta else site.dsn("destination")
    script = str(Path(__file__).with_name("bare_fetch.py" if scenario.streamed else "floor.py"))
    rows = sum(table.rows for table in scenario.sources) + scenario.load
    command = [sys.executable, script, site.dsn("source"), sources]
    command += [] if scenario.streamed else [destination, copies]
    return command, lambda output: output.split()[0] == str(rows)


def copywatch(scenario: Scenario, site: Site, earlier: bool = False) -> Prepared:
    tables = [
        {"source": source.name, "destination": copy.name, "watermark": "changed"}
        | ({"freshness": "9000h"} if scenario.soda else {})
        | ({} if scenario.sweep else {"sweep": "off"})
        for source, copy in zip(scenario.sources, scenario.copies, strict=True)
    ]
    delta, postgres = (
        {"type": "delta", "path": str(site.lake)},
        {"type": "postgres", "dsn": site.dsn("destination")},
    )
    config = {
        "connections": {
            "a": {"type": "postgres", "dsn": site.dsn("source")},
            "b": delta if scenario.delta else postgres,
        },
        "state": {"type": "sqlite", "path": "earlier/state.db" if earlier else "state/state.db"},
        "schedule": {"reconciliation": "7d"},
        "jobs": [{"name": "bench", "source": "a", "destination": "b", "tables": tables}],
    }
    if scenario.streamed:
        config["connections"]["a"] = {"type": "sql", "url": site.dsn("source")}
    path = site.scratch / "copywatch.yaml"
    path.write_text(yaml.safe_dump(config))
    shutil.rmtree(site.scratch / "state", ignore_errors=True)
    if scenario.earlier_check and not earlier:
        shutil.copytree(site.scratch / "earlier", site.scratch / "state")

    def right(output: str) -> bool:
        findings = json.loads(output)["findings"]
        keys = [key for (key, *_) in findings[0]["keys"]] if findings else []
        counts = {finding["kind"]: finding["count"] for finding in findings}
        return counts == scenario.findings and keys[: len(scenario.keys)] == scenario.keys

    command = [
        str(Path(sys.executable).with_name("copywatch")),
        "check",
        "--config",
        str(path),
        "--format",
        "json",
    ]
    return [*command, *(["--now", EARLIER] if earlier else ["--now", NOW, *scenario.flags])], right


def reladiff(scenario: Scenario, site: Site) -> Prepared:
    (source,), (copy,) = scenario.sources, scenario.copies
    command = [
        str(PEERS / "reladiff/bin/reladiff"),
        site.dsn("source"),
        source.name,
        site.dsn("destination"),
        copy.name,
    ]
    command += [part for column in source.key.split(", ") for part in ("-k", column)]
    command += ["-t", "changed", "--algorithm", "hashdiff", "--threads", "4", "--json"]
    command += ["-c", "%"] * ("--values" in scenario.flags)
    return (
        command,
        lambda output: (
            sum(line[:3] in ('["-', '["+') for line in output.splitlines()) == scenario.differences
        ),
    )


def datacompy(scenario: Scenario, site: Site) -> Prepared:
    """The key and the watermark, as for the other tools."""
    (source,), (copy,) = scenario.sources, scenario.copies
    command = [str(PEERS / "datacompy/bin/python"), str(Path(__file__).with_name("with_datacompy.py"))]
    command += ["id", "id, changed", site.dsn("source"), source.name, site.dsn("destination"), copy.name]
    return command, lambda output: output.strip() == json.dumps([scenario.keys, 0, 0])


def soda(scenario: Scenario, site: Site) -> Prepared:
    """Count, freshness and schema, on the destination alone."""
    source = {"type": "postgres", "host": "127.0.0.1", "port": site.port, "username": "postgres"}
    schema = {"fail": {"when required column missing": ["id", "name", "tenant", "amount", "changed"]}}
    checks = ["row_count > 0", "freshness(changed) < 9000d", {"schema": schema}]
    files = {
        # Soda reports its use over the network unless this says not to. The scratch folder is HOME.
        ".soda/config.yml": {"send_anonymous_usage_stats": False, "user_cookie_id": "none"},
        "soda.yml": {"data_source b": source | {"database": "destination", "schema": "public"}},
        "checks.yml": {
            f"checks for {table.name}": json.loads(json.dumps(checks)) for table in scenario.copies
        },
    }
    (site.scratch / ".soda").mkdir(exist_ok=True)
    for name, content in files.items():
        (site.scratch / name).write_text(yaml.safe_dump(content))
    command = [
        PEERS / "soda/bin/soda",
        "scan",
        "-d",
        "b",
        "-c",
        site.scratch / "soda.yml",
        site.scratch / "checks.yml",
    ]
    passed = 3 * len(scenario.copies)
    return list(map(str, command)), lambda output: f"{passed}/{passed} checks PASSED" in output
