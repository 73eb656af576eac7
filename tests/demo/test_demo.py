import re
import shlex
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

STORY = (
    "OK: no findings",
    "14,000 rows are missing from dim_customer",
    "back-filled",
    "NEW: FAILING",
    "MERGE INTO `dim_customer`",
    "RECOVERED",
    "WARNING  crm_to_lake / dim_customer  type_narrowed (points)",
    "rows_missing (points)",
    "type_narrowed, rows_skipped, rows_missing",
    "OK: 1 note",
    "succeeded after 1 retry",
    "WORSE: FAILING",
    "OK: no findings",
    "340 rows are missing",
    "partition_skew",
)


def test_the_demo_plays_each_loss_and_leaves_a_page_and_commands_that_work(cli, tmp_path, monkeypatch):
    here, temporary = tmp_path / "here", tmp_path / "a temporary folder"
    here.mkdir(mode=0o555)
    temporary.mkdir()
    monkeypatch.chdir(here)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    played = cli("demo")
    assert played.exit_code == 0
    assert re.search(".*".join(map(re.escape, STORY)), played.stdout, re.S)
    assert not list(here.iterdir())

    *_, explain, repair, _, saved, _, serve = played.stdout.splitlines()
    page = Path(saved.removeprefix("Status page: "))
    assert shlex.split(serve)[-3:] == ["serve", "--config", str(page.with_name("copywatch.yaml"))]
    assert page.parent.parent == temporary
    assert "340 rows are missing" in page.read_text(encoding="utf-8")
    assert "<svg" in page.read_text(encoding="utf-8")
    assert "alerts" not in page.with_name("copywatch.yaml").read_text()
    made = datetime.fromisoformat(
        re.search('id="made" datetime="(.*?)"', page.read_text(encoding="utf-8"))[1]
    )
    assert timedelta() <= datetime.now(UTC) - made < timedelta(minutes=30)
    for command, said in ((explain, "SEE FOR YOURSELF"), (repair, "MERGE INTO")):
        tried = cli(*shlex.split(command)[-4:])
        assert (tried.exit_code, said in tried.stdout) == (0, True)


def test_without_a_temporary_folder_the_demo_says_what_to_set(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    played = cli("demo")
    assert (played.exit_code, "TMPDIR" in played.stderr) == (2, True)
