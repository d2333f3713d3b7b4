"""From stored sweeps to files: the report as HTML and PDF, and the dashboard."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelscope.journal import replacing
from kernelscope.records import Sweep
from kernelscope.report.dashboard import dashboard
from kernelscope.report.options import read_options
from kernelscope.report.outline import compose
from kernelscope.report.pdf import PangoMissing, to_pdf
from kernelscope.report.study import Study
from kernelscope.report.templating import render

if TYPE_CHECKING:
    from kernelscope.tracking import Store


def write_report(store: "Store", sweeps: list[Sweep], options: Mapping[str, Any]) -> list[Path]:
    """Write the report of `sweeps`, and return the files written, the PDF first where there is one."""
    chosen = read_options(options)
    if not chosen.enabled:
        return []
    study = Study.of(sweeps, store.read_file)
    folder = Path(chosen.folder).expanduser().absolute()
    pdf = folder / "report.pdf"

    document = compose(study, store.select("all"), chosen)
    html = render("report.html.j2", document=document, options=chosen)
    # An earlier PDF must not pass for the report of these sweeps, should the new one fail.
    pdf.unlink(missing_ok=True)
    written = [
        _write(folder / "report.html", html.encode()),
        _write(folder / "dashboard.html", dashboard(study, document).encode()),
    ]
    try:
        _write(pdf, to_pdf(html))
    except PangoMissing as missing:
        print(missing, file=sys.stderr)
        return written
    for sweep in sweeps:
        store.attach(sweep.info.id, pdf)
    return [pdf, *written]


def _write(path: Path, content: bytes) -> Path:
    with replacing(path) as stream:
        stream.write(content)
    return path
