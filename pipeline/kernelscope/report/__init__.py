"""The research report and the dashboard, rendered from stored sweeps alone."""

from kernelscope.report.options import read_options
from kernelscope.report.writing import write_report

__all__ = ["read_options", "write_report"]
