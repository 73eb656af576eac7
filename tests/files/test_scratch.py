"""Text is converted in temporary files, which are bounded and never left behind."""

import gc
import os
import subprocess
import sys
import tempfile

import pytest

from copywatch.engines import scratch
from copywatch.engines.scratch import Scratch
from tests.files.conftest import COLUMNS


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """With the collector off, since it would tidy up too."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    gc.disable()
    yield folder
    gc.enable()


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252"])
def test_text_that_outgrows_the_disk_is_named_and_blames_no_file(landing, temporary, monkeypatch, encoding):
    monkeypatch.setattr(scratch, "running_in_azure", lambda: True)
    monkeypatch.setattr(scratch, "MOST_BYTES_IN_AZURE", 1_000)
    landing.table["source"]["encoding"] = encoding
    landing.orders("a.csv", range(2_000))
    landing.arrived(range(5))

    checked = landing.check()

    assert "MB of temporary disk" in checked["check_failed"]["cause"]
    assert (set(checked.counts), list(temporary.iterdir())) == ({"check_failed"}, [])


def test_one_table_at_a_time_is_on_disk_and_none_afterwards(landing, temporary, monkeypatch):
    landing.orders("a.csv", range(5))
    landing.put("orders/bad.csv", "id,name,amount,day\n1,2\n")
    landing.arrived(range(5))
    landing.destination.write("other", COLUMNS, [(n, f"n{n}", f"{n}.50", "2026-01-02") for n in range(5)])
    landing.job["tables"].append(landing.table | {"destination": "other"})
    landing.config["connections"]["from"]["concurrency"] = 1
    folders, require_room = [], Scratch.require_room

    def counted(self):
        folders.append({file.parent for file in temporary.glob("*/*.parquet")})
        require_room(self)

    monkeypatch.setattr(Scratch, "require_room", counted)

    landing.check()

    assert (max(map(len, folders)), len(set().union(*folders))) == (1, 2)
    assert list(temporary.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="Folders have no locks there.")
def test_the_folder_of_a_process_that_died_is_removed_and_one_in_use_is_not(temporary):
    in_use = Scratch()
    script = "import os; from copywatch.engines.scratch import Scratch; kept = Scratch(); os._exit(0)"

    def die():
        subprocess.run(
            [sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(temporary)}, check=True
        )

    die()
    (abandoned,) = set(temporary.iterdir()) - {in_use.path}
    for folder in (abandoned, in_use.path):
        os.utime(folder, (0, 0))
    die()

    assert (abandoned.exists(), in_use.path.exists()) == (False, True)
