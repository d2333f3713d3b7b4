import json
import os
from pathlib import Path

import pytest
from command import kernelscope

from kernelscope.cli import main
from kernelscope.ncu import files

PROFILE = """ID,Kernel Name,gpu__time_duration.sum,Compute Throughput [%]
,,us,
0,"fill(float *, int)",2.5,n/a
1,softmax_rows,40.25,12.5
2,softmax_columns,80,25
"""


@pytest.fixture
def metrics(capsys):
    def run(*options, content=PROFILE, status=0):
        Path("profile").write_bytes(content.encode())
        assert main(["metrics", "profile", *options]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_a_missing_counter_is_null_or_not_collected(metrics):
    kernels = json.loads(metrics("--format", "json"))
    found = [(kernel["duration_ns"], kernel["dram_pct"], kernel["sm_pct"]) for kernel in kernels]
    assert found == [(2500, None, None), (40250, None, 12.5), (80000, None, 25)]
    assert "not collected" in metrics()
    assert [path.name for path in Path().iterdir()] == ["profile"]


@pytest.mark.parametrize(
    ("pattern", "durations"), [("softmax", [40250, 80000]), ("(float *", [2500]), ("rows$|^f", [2500, 40250])]
)
def test_kernels_are_chosen_by_text_or_regex(metrics, pattern, durations):
    kernels = json.loads(metrics("--format", "json", "--kernel", pattern))
    assert [kernel["duration_ns"] for kernel in kernels] == durations


@pytest.mark.parametrize(
    ("pattern", "cause"), [("gemm", "it has fill(float *, int); "), ("[", "is no regex")]
)
def test_a_filter_that_matches_nothing_is_refused(metrics, pattern, cause):
    assert cause in metrics("--kernel", pattern, status=2)


def test_a_file_past_the_limit_is_refused(metrics, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", len(PROFILE) - 1)
    assert "over the limit" in metrics(status=2)


@pytest.mark.parametrize("content", ["NVR\0", "NVR\0\2\0\0\0\x08", "NVR\0\2\0\0\0\x08\7\2\0\0\0\x28\x40"])
def test_a_report_cut_off_in_a_header_or_a_payload_is_refused(metrics, content):
    assert "cut off" in metrics(content=content, status=2)


def test_json_stays_json_in_an_ascii_locale():
    Path("profile").write_text(PROFILE.replace("softmax_rows", "größe"), "utf-8")
    done = kernelscope("metrics", "profile", "--format=json", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert json.loads(done.stdout)[1]["kernel"] == "größe"
