"""What each released format wrote must stay readable. formats/record.py keeps a new one."""

import json
import shutil
from pathlib import Path

import pytest
import stored

from kernelscope.records import FORMAT_VERSION
from kernelscope.tracking import Store

FORMATS = [Path(__file__).parent / "formats" / str(version) for version in range(1, FORMAT_VERSION + 1)]

pytestmark = pytest.mark.parametrize("kept", FORMATS, ids=lambda folder: folder.name)


def assert_readable(cli):
    rows = json.loads(cli("results", "--format", "json"))
    assert [row["status"] for row in rows] == ["ok", "ok", "ok", "wrong"]
    assert [row["time_us"] for row in rows[:3]] == pytest.approx([400, 380, 410], rel=0.002)
    assert rows[1]["dram_pct"] == 88
    source = Store().connection.client.download_artifacts(rows[1]["run_id"], "source/add.py")
    assert Path(source).read_bytes() == stored.SOURCE


def test_its_bundle_imports(kept, home, cli):
    cli("import", kept / "bundle.zip")
    assert_readable(cli)


def test_its_store_opens_and_takes_new_sweeps(kept, cli):
    shutil.unpack_archive(kept / "store.zip")
    assert_readable(cli)
    stored.logged(stored.small_sweep(id="new"))
    assert [len(runs) for runs in stored.runs()] == [2, 8]
