"""Tables for the terminal, and as JSON, CSV and Markdown."""

from kernelscope.output.results import print_results

__all__ = ["print_results"]
