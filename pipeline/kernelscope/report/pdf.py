"""HTML to PDF with WeasyPrint, which is imported only here, since it fails to import without Pango."""

import gc
import io
import shlex
import shutil
import sys
from collections.abc import Iterable
from contextlib import redirect_stderr, redirect_stdout
from itertools import chain

OBJECTS_BETWEEN_COLLECTIONS = 500_000
PANGO_INSTALLERS = {
    "apt-get": (
        "sudo apt-get install -y libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-liberation"
    ),
    "dnf": "sudo dnf install -y pango",
    "pacman": "sudo pacman -S pango",
    "brew": "brew install pango",
}


class PangoMissing(Exception):
    """No PDF can be made on this machine. The message has the command that fixes it."""

    def __init__(self, lacking: str, command: str) -> None:
        super().__init__(f"The report is HTML only: the PDF needs {lacking}. To get it, run:\n  {command}")


def to_pdf(html: str, shorter: Iterable[str] = (), most_pages: int = 0) -> bytes:
    """While it has more than `most_pages`, the next of the `shorter` versions takes its place."""
    try:
        # WeasyPrint prints a banner of its own before it raises.
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            import weasyprint
    except ImportError as error:
        command = shlex.join([sys.executable, "-m", "pip", "install", "weasyprint"])
        raise PangoMissing("WeasyPrint and Pango", command) from error
    except OSError as error:
        commands = (command for tool, command in PANGO_INSTALLERS.items() if shutil.which(tool))
        raise PangoMissing("Pango", next(commands, "conda install -c conda-forge pango")) from error
    # Figures are data: URLs. Left alone, the renderer would also read local files and the network.
    fetcher = weasyprint.URLFetcher(allowed_protocols={"data"})
    # Layout makes millions of objects that all stay alive, and the collector would walk them again and again.
    thresholds = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        for version in chain([html], shorter):
            laid_out = weasyprint.HTML(string=version, url_fetcher=fetcher).render()
            if len(laid_out.pages) <= most_pages:
                break
        return laid_out.write_pdf()
    finally:
        gc.set_threshold(*thresholds)
