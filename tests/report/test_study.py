"""`kernelscope study`, and the README that it keeps in step with the bundles."""

import argparse
from contextlib import nullcontext
from pathlib import Path
from xml.etree import ElementTree

import factories as f
import pytest
from benchmarks import speed_table

from kernelscope import records as r
from kernelscope.commands import study as command
from kernelscope.errors import UsageError
from kernelscope.paper import front_page, readme
from kernelscope.paper.results import Results
from kernelscope.report.bundled import bundled_study
from kernelscope.report.document import Table, text_column
from kernelscope.storage.journal import Journal
from kernelscope.storage.sources import source_digest
from kernelscope.tracking import Store
from kernelscope.tracking.bundle import write_bundle

ROOT = Path(__file__).parents[2]
FOLDER = Path("reports/study")


def svg_words(svg):
    """Its labels and figures, which no release of matplotlib changes."""
    return "".join(ElementTree.fromstring(svg).itertext()).split()


def assert_in_step(root):
    with bundled_study(root / FOLDER) as (study, _):
        results = Results.of(study)
        expected = readme.marked_text(front_page.table(results), f"{FOLDER}/{readme.FIGURE}")
        assert readme.MARKED.findall((root / "README.md").read_text("utf-8")) == [expected], "run make study"
        drawn = (root / FOLDER / readme.FIGURE).read_text("utf-8")
        assert svg_words(drawn) == svg_words(front_page.figure(results).svg), "run make study"
    return study


def test_the_readme_and_the_manuals_table_of_speeds_are_in_step_with_the_bundles(monkeypatch):
    opened = assert_in_step(ROOT)
    monkeypatch.setattr(speed_table, "bundled_study", lambda folder: nullcontext((opened, [])))  # read once
    for table in speed_table.report(ROOT / FOLDER).split("\n\n"):
        assert table in (ROOT / "docs/kernels.md").read_text("utf-8")
    for table in speed_table.transformer_report(ROOT / FOLDER).split("\n\n"):
        assert table in (ROOT / "docs/transformer.md").read_text("utf-8")


def bundle(name="default", cuda=400.0):
    """PyTorch's and CUDA's digests are the current ones, and Triton's is not."""
    workload = f.workload({"torch": 500.0, "cuda": cuda, "triton": 1000.0})
    for result, file in zip(workload.results, ("op.py", "cuda_vectorized.py"), strict=False):
        result.build = r.Build(source_sha256=source_digest(ROOT / "kernels/vector_add" / file))
    write_bundle(FOLDER / f"{name}.zip", [(f.sweep(workload), Journal(Path("no files")))])


def publish():
    return command.run(argparse.Namespace(folder=FOLDER))


def test_a_study_is_imported_rendered_and_put_in_the_readme(monkeypatch, capsys):
    monkeypatch.setattr("kernelscope.report.writing.to_pdf", lambda html, *_: html.encode())
    unrelated = f.sweep(f.workload({"torch": 900.0}, op="unrelated"), id="other")
    Journal.of("other").write_info(unrelated.info)
    Journal.of("other").commit(unrelated.workloads[0])
    Path("README.md").write_text(f"before\n{readme.OPENING}\nold\n{readme.CLOSING}\nafter\n")
    bundle()

    assert publish() == 0
    stale = [line for line in capsys.readouterr().out.splitlines() if line.startswith("  stale:")]
    assert len(stale) == 1
    assert "triton/vectorized" in stale[0]
    report = (FOLDER / "report.pdf").read_text()
    assert "The kernels for vector_add (Triton vectorized only) have been changed since" in report
    assert (FOLDER / "dashboard.html").read_text().count("stale: its source has changed") == 1
    assert "unrelated" not in report
    assert {sweep.info.id for sweep in Store().select("all")} == {"other", f.sweep().info.id}
    text = Path("README.md").read_text()
    assert text.startswith("before\n")
    assert text.endswith("\nafter\n")
    assert "| **1.25×** | 0.50× | not run |" in text
    assert_in_step(Path.cwd())

    bundle(cuda=450.0)
    with pytest.raises(AssertionError, match="run make study"):
        assert_in_step(Path.cwd())


def test_a_folder_without_bundles_or_with_a_sweep_twice_is_refused():
    with pytest.raises(UsageError, match="holds no bundle"):
        publish()
    bundle("one")
    bundle("two")
    with pytest.raises(UsageError, match="in another bundle"):
        publish()


def test_names_stay_text_in_the_readme():
    table = Table("", [text_column("Work")], [["_a|<b>*c_d"]])
    assert r"| \_a\|\<b\>\*c_d |" in readme.marked_text(table, None)
