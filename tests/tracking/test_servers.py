"""Real servers, each started here on loopback."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import stored

from kernelscope.tracking import Store, StoreUnavailable

pytestmark = pytest.mark.services

START_TIMEOUT_S = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(command, is_ready, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as server:
        try:
            deadline = time.monotonic() + START_TIMEOUT_S
            while not is_ready():
                assert server.poll() is None and time.monotonic() < deadline, f"{command} did not start"
                time.sleep(0.2)
            yield server
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGINT)


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def postgres():
    pytest.importorskip("psycopg2")
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    programs, port = Path(initdb).resolve().parent, str(free_port())
    with tempfile.TemporaryDirectory() as folder:  # not tmp_path, which another user cannot reach
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            options["user"] = "nobody"
            shutil.chown(folder, "nobody")
        subprocess.run(
            [initdb, "-D", "data", "-U", "mlflow", "-A", "trust", "--no-sync"], check=True, **options
        )
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        address = f"mlflow@127.0.0.1:{port}/postgres"
        probe = [programs / "pg_isready", "-q", "-d", f"postgresql://{address}"]
        with serving(command, lambda: subprocess.call(probe) == 0, **options):
            yield f"postgresql+psycopg2://{address}"


def test_a_tracking_server_on_postgres_gets_what_it_missed(postgres, move_to, monkeypatch, cli, tmp_path):
    pytest.importorskip("uvicorn")
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    command += [
        "--workers=1",
        f"--backend-store-uri={postgres}",
        f"--artifacts-destination={tmp_path}/proxied",
    ]
    environment = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    move_to("host")
    with pytest.raises(StoreUnavailable):
        stored.logged(stored.small_sweep(id="missed"))

    with serving(command, lambda: answers(port), env=environment):
        rows = json.loads(cli("results", "--format", "json"))
        (parent,), children = stored.runs()
        assert parent.info.artifact_uri.startswith("mlflow-artifacts:")
        assert {row["run_id"] for row in rows} == {run.info.run_id for run in children}
        assert [path.read_bytes() for path in tmp_path.glob("proxied/**/*.ncu-rep")] == [stored.REPORT]
        assert f":{port}/#/experiments/{parent.info.experiment_id}/runs" in cli("ui")
        cli("export", tmp_path / "from-folder.zip")
        running, store = stored.journal_of(stored.small_sweep(id="running", complete=False)), Store()
        store.log(running)
        expected = store.select("all")

        move_to("laptop")
        assert Store().select("all") == expected
        cli("export", tmp_path / "from-server.zip", "sweep=missed")
        assert (tmp_path / "from-server.zip").read_bytes() == (tmp_path / "from-folder.zip").read_bytes()
        assert "nothing new" in cli("import", tmp_path / "from-folder.zip")
        assert [len(runs) for runs in stored.runs()] == [2, 8]


def test_the_ui_leads_from_a_sweep_to_a_case_and_its_profile_after_a_move(move_to, tmp_path, cli):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    move_to("before")
    stored.logged(stored.small_sweep(id="first"))
    run = next(run.info for run in stored.runs()[1] if "cuda" in run.info.run_name)
    (tmp_path / "before").rename(tmp_path / "after")
    move_to("after")

    port = free_port()
    command = [sys.executable, "-m", "kernelscope", "ui", "--port", str(port)]
    with (
        serving(command, lambda: answers(port), stdout=subprocess.PIPE, text=True) as server,
        playwright.sync_playwright() as driver,
    ):
        assert "choose another with --port" in cli("ui", "--port", port, status=2)
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = driver.chromium.launch(executable_path=chromium, args=[only_loopback]).new_context()
        browser.set_default_timeout(START_TIMEOUT_S * 1000)
        page = browser.new_page()
        page.goto(re.search(r"http://\S+", server.stdout.readline())[0])
        page.get_by_role("link", name="default first").wait_for()

        page.goto(f"http://127.0.0.1:{port}/#/experiments/{run.experiment_id}/runs/{run.run_id}")
        page.get_by_text(run.run_name).first.wait_for()
        link = page.get_by_role("link", name="capture.ncu-rep").get_attribute("href")
        page.goto(f"http://127.0.0.1:{port}/{link}")  # a click would load the whole UI again, in a new tab
        with page.expect_download() as download:
            page.locator('button[data-component-id*="artifactview"]').click()
        assert Path(download.value.path()).read_bytes() == stored.REPORT
