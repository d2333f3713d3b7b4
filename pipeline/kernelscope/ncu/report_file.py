"""Binary reports: .ncu-rep, and the older .nsight-cuprof-report."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from kernelscope.errors import UsageError
from kernelscope.records import KernelProfile

READER = (sys.executable, "-P", "-X", "faulthandler", "-m", "kernelscope.ncu.report_reader")
MAGIC_BYTES = 4
# Fields of BlockHeader, in Nsight Compute's extras/FileFormat/ProfilerReport.proto.
RESULT_COUNT_FIELD, PAYLOAD_SIZE_FIELD = 2, 5

Launch = tuple[KernelProfile, list[str]]  # with the names of the NVTX start/end ranges around it


def read_launches(path: Path, extra: Sequence[str] = ()) -> list[Launch]:
    expected = sum(results for _, results in blocks(path))
    with tempfile.NamedTemporaryFile() as lines:
        reader = subprocess.run(
            [*READER, path, lines.name, *extra],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if reader.returncode:
            cause = _cause(reader.stderr)
            raise UsageError(f"NVIDIA's reader cannot read the report: {cause}")
        launches = list(map(msgspec.json.Decoder(Launch).decode, lines))
    if len(launches) < expected:
        raise UsageError(f"the report is damaged: only {len(launches)} of its {expected} kernels can be read")
    return launches


def _cause(printed: str) -> str:
    """Of the reader's end. A crash within NVIDIA's library is named with the call that entered it."""
    if crash := re.search(r"Fatal Python error: (.*)\n+.*\n.* in (\S+)", printed):
        return f"it crashed ({crash[1]}) in {crash[2]}"
    return printed.strip().rpartition("\n")[2] or "it crashed"


def blocks(path: Path) -> Iterator[tuple[slice, int]]:
    """Each block's place and count of kernels. NVIDIA's reader takes a cut-off file for a shorter one."""
    size = path.stat().st_size
    with path.open("rb") as stream:

        def header() -> dict[int, Any]:
            length = int.from_bytes(stream.read(4), "little")
            if stream.tell() + length > size or not length:
                raise UsageError("the report is cut off; copy or record it again")
            try:
                fields = UnknownFieldSet(Empty.FromString(stream.read(length)))
            except DecodeError as error:
                raise UsageError(f"the report is damaged before byte {stream.tell():,}") from error
            return {field.field_number: field.data for field in fields if isinstance(field.data, int)}

        stream.seek(MAGIC_BYTES)
        header()
        while (start := stream.tell()) != size:
            block = header()
            end = stream.seek(min(block.get(PAYLOAD_SIZE_FIELD, 0), size), os.SEEK_CUR)
            yield slice(start, end), block.get(RESULT_COUNT_FIELD, 0)
