"""What limits a kernel, what is wrong with it, and why it trails another."""

from kernelscope.analysis.diagnosis.findings import Diagnosis, Finding, diagnose
from kernelscope.analysis.diagnosis.gap import explain_gap

__all__ = ["Diagnosis", "Finding", "diagnose", "explain_gap"]
