import json
import random
import re

import pytest

from tests.exports.builders import (
    activity,
    column,
    copy_job,
    copy_step,
    export,
    expression,
    loaded,
    pipeline,
    schedule,
    step,
)

CHANGED = column("geändert", "datetime2", precision=0)
JOB = copy_job(activity(write="Upsert", keys=["geändert"], watermark=CHANGED, mappings=[(CHANGED, CHANGED)]))


@pytest.mark.parametrize("steps_up", [0, 1, 2, 3])
def test_path_may_be_a_content_file_an_item_or_a_tree(tmp_path, init, steps_up):
    file = export(tmp_path / "workspace", JOB, folder="other", schedules=[schedule()])
    [job] = init([file, *file.parents][steps_up]).jobs
    assert (job.name, job.every.seconds) == ("sales", 3600)


def test_without_a_platform_file_the_name_comes_from_the_path(tmp_path, init):
    file = export(tmp_path, JOB, folder="v1.2 load")
    (file.parent / ".platform").unlink()
    assert init().jobs[0].name == "v1.2 load"
    assert init(file.rename(tmp_path / "nightly.json")).jobs[0].name == "nightly"


def test_a_linked_folder_is_read_once(tmp_path, init):
    export(tmp_path / "elsewhere", JOB)
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree" / "link").symlink_to(tmp_path)
    assert len(init(tmp_path / "tree").jobs) == 1


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"\n{text}\n\n".replace("\n", "\r\n").encode(),
        lambda text: re.sub(r'"\w+":', lambda key: key[0].upper(), text).encode(),
        lambda text: re.sub(
            r'"(Upsert|CDC|Cron|AzureSqlTable)"', lambda word: word[0].lower(), text
        ).encode(),
        lambda text: re.sub(r": (\d+|true|false)\b", r': "\1"', text).encode(),
    ],
    ids=["bom", "utf-16", "crlf", "key case", "word case", "quoted values"],
)
def test_files_read_the_same_however_they_were_saved(tmp_path, init, lint, save):
    folder = export(tmp_path, JOB, "Aufträge", folder="a", schedules=[schedule(enabled=False)]).parent
    clean = init().config, lint()
    for file in folder.iterdir():
        file.write_bytes(save(json.dumps(json.loads(file.read_text()), indent=1, ensure_ascii=False)))
    assert (init().config, lint()) == clean


def nested(depth):
    inner = copy_step()
    for _ in range(depth):
        inner = step("ForEach", activities=[inner])
    return pipeline(inner)


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("copyjob-content.json", b"", "line 1, column 1"),
        ("copyjob-content.json", b'{\n<<<<<<< HEAD\n"a": 1}', "line 2, column 1"),
        ("copyjob-content.json", '{"a": "é"}'.encode("cp1252"), "byte 7"),
        ("copyjob-content.json", b"[" * 500_000, "nested too deeply"),
        ("copyjob-content.json", b'{"a": 1, "a": 2}', "'a' appears twice"),
        ("copyjob-content.json", [], "the top level must be an object"),
        ("copyjob-content.json", {}, "properties.jobMode"),
        ("copyjob-content.json", JOB | {"activities": {}}, "activities must be a list"),
        ("copyjob-content.json", JOB | {"activities": [{}]}, "activities[0].properties.source is missing"),
        ("copyjob-content.json", copy_job(jobMode="Stream"), "properties.jobMode must be Batch or CDC"),
        ("copyjob-content.json", copy_job(policy={"timeout": "12h"}), "properties.policy.timeout"),
        ("copyjob-content.json", copy_job(activity({"table": 7})), "datasetSettings.table must be text"),
        ("copyjob-content.json", copy_job(activity("x" * 257)), "longer than 256"),
        ("copyjob-content.json", copy_job(activity("\ud800")), "not text"),
        ("copyjob-content.json", copy_job(activity(watermark=column(""))), "columns[0].name is missing"),
        ("copyjob-content.json", nested(30), "more than 20 deep"),
        (".platform", b"{", "line 1, column 2"),
        (".schedules", {"schedules": [schedule(ends="01/02/2026")]}, "configuration.endDateTime"),
        (".schedules", {"schedules": [schedule("Daily", times=["6pm"])]}, "configuration.times[0]"),
        (".schedules", {"schedules": [schedule(interval=0)]}, "configuration.interval"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_export_is_named_and_stops_no_other(tmp_path, cli, monkeypatch, name, content, place):
    export(tmp_path, JOB, "good")
    file = export(tmp_path, JOB, "bad").with_name(name)
    file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    config = tmp_path / "out.yaml"
    written, linted = cli("init", tmp_path, "--output", config), cli("lint", tmp_path, "--format", "json")
    for outcome in (written, linted):
        assert outcome.exit_code == 2
        assert f"{file}: " in outcome.stderr
        assert place in outcome.stderr
    assert [job.name for job in loaded(config, monkeypatch).jobs] == ["good"]
    assert "NOT READ" in config.read_text(encoding="utf-8")
    found = {(each["job"], each["kind"]) for each in linted.json["findings"]}
    assert (linted.json["status"], found) == ("unknown", {("good", "job_risk"), ("bad", "check_failed")})


def test_an_oversized_export_is_refused_and_nothing_is_written(tmp_path, cli):
    with export(tmp_path, JOB).open("wb") as file:
        file.truncate(51 * 2**20)
    outcome = cli("init", tmp_path, "--output", tmp_path / "out.yaml")
    assert (outcome.exit_code, (tmp_path / "out.yaml").exists()) == (2, False)
    assert "larger than 50 MB" in outcome.stderr


def test_an_item_that_lacks_its_content_is_not_passed_over(tmp_path, cli):
    export(tmp_path, JOB, "good")
    export(tmp_path, JOB, "bad").unlink()
    outcome = cli("lint", tmp_path)
    assert outcome.exit_code == 2
    assert "copyjob-content.json cannot be read" in outcome.stderr


@pytest.mark.parametrize("command", ["init", "lint"])
@pytest.mark.parametrize(("name", "fault"), [("absent", "does not exist"), (".", "holds no")])
def test_a_path_without_exports_is_bad_usage(tmp_path, cli, command, name, fault):
    outcome = cli(command, tmp_path / name)
    assert outcome.exit_code == 2
    assert fault in outcome.stderr


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("content", [JOB, pipeline(copy_step(parallelCopies=4))], ids=["job", "pipeline"])
@pytest.mark.slow
def test_any_value_anywhere_gives_a_config_that_loads_or_a_message(tmp_path, cli, monkeypatch, content):
    odd = [
        None,
        "",
        " ",
        -1,
        1.5,
        True,
        [],
        [None],
        {},
        "@item()",
        expression("@item()"),
        expression(3),
        "${",
    ]
    file, config, chance = export(tmp_path, content), tmp_path / "out.yaml", random.Random(4)
    for _ in range(60):
        changed = json.loads(json.dumps(content))
        parent, key = chance.choice(list(places(changed)))
        parent[key] = chance.choice(odd)
        file.write_text(json.dumps(changed))
        outcome = cli("init", file, "--output", config, "--force")
        assert cli("lint", file).exit_code == outcome.exit_code
        assert str(file) in outcome.stderr if outcome.exit_code else loaded(config, monkeypatch).jobs
