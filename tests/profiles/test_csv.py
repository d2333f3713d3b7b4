import csv
import io
from pathlib import Path

import pytest

from kernelscope.errors import UsageError
from kernelscope.ncu import read_profile

DRAM = "dram__throughput.avg.pct_of_peak_sustained_elapsed"
DETAILS = [
    ["ID", "Kernel Name", "Section Name", "Metric Name", "Metric Unit", "Metric Value"],
    ["0", "fill(float *, int)", "Speed Of Light", "Duration", "nsecond", "18,432"],
    ["0", "fill(float *, int)", "Speed Of Light", "DRAM Throughput", "%", "n/a"],
    ["1", "scale", "Speed Of Light", "Duration", "ms", "1.25"],
    ["1", "scale", "Speed Of Light", "Memory Throughput", "%", "73.40"],
    ["1", "scale", "Memory Workload Analysis", "Memory Throughput", "Tbyte/s", "4.41"],
]
EXPECTED = [
    ("fill(float *, int)", {"duration_ns": 18432}),
    ("scale", {"duration_ns": 1.25e6, "memory_pct": 73.4, "dram_gbps": 4410, "dram_bytes": 5.5125e9}),
]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"quoting": csv.QUOTE_ALL, "lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def read(text, encoding="utf-8"):
    path = Path("profile.csv")
    path.write_bytes(text.encode(encoding))
    return [(kernel.kernel, kernel.metrics) for kernel in read_profile(path)]


def with_values(swaps):
    return [[*row[:-1], row[-1].translate(str.maketrans(swaps))] for row in DETAILS]


def one_metric(name, unit, value):
    return table([DETAILS[0], ["0", "k", "", name, unit, value]])


SAME_CONTENT = {
    "as ncu writes it": table(DETAILS),
    "inside other output": '==PROF== Connected\nname: "x, step 1\n'
    + table(DETAILS[:3])
    + "==WARNING== slow\n"
    + table(DETAILS[3:])
    + "done, 2 steps\nloss 0.5",
    "Windows line ends": table(DETAILS, lineterminator="\r\n"),
    "no final line end": table(DETAILS).rstrip(),
    "columns reversed": table([row[::-1] for row in DETAILS]),
    "no ID or section": table([[row[1], *row[3:]] for row in DETAILS]),
    "tabs": table(DETAILS, delimiter="\t", quoting=csv.QUOTE_MINIMAL),
    "padded by a spreadsheet": table(
        [["My profile"] + [""] * 7, *([*row, "", ""] for row in DETAILS), [""] * 8], quoting=csv.QUOTE_MINIMAL
    ),
    "German": "sep=;\n" + table(with_values({",": ".", ".": ","}), delimiter=";", quoting=csv.QUOTE_MINIMAL),
    "French": table(with_values({",": "\xa0", ".": ","}), delimiter=";"),
    "two exports joined": table(DETAILS[:3]) + table([DETAILS[0], *(["0", *row[1:]] for row in DETAILS[3:])]),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", SAME_CONTENT)
def test_every_saved_form_gives_the_same_values(form, encoding):
    assert read(SAME_CONTENT[form], encoding) == EXPECTED


def test_raw_page_takes_units_from_its_second_row():
    rows = [
        ["ID", "Kernel Name", "gpu__time_active.sum", "gpu__time_duration.sum", DRAM],
        ["", "", "ms", "usecond", "%"],
        ["0", "a", "9.5", "1,250.50", "61.5"],
        ["1", "a", "9.5", "nan", "no data"],
    ]
    assert read(table(rows)) == [("a", {"duration_ns": 1250500, "dram_pct": 61.5}), ("a", {})]


def test_summary_gives_each_kernel_once_with_its_average():
    rows = [
        ["Kernel Name", "Invocations", "Metric Name", "Metric Unit", "Minimum", "Maximum", "Average"],
        ["a", "10", "gpu__time_duration.sum", "us", "1.00", "4.00", "2.50"],
        ["a", "10", DRAM, "%", "10.00", "30.00", "20.00"],
        ["b", "3", "gpu__time_duration.sum", "ms", "1.00", "1.00", "1.00"],
    ]
    assert read(table(rows)) == [("a", {"duration_ns": 2500, "dram_pct": 20}), ("b", {"duration_ns": 1e6})]


def test_a_summarys_other_columns_settle_its_average():
    header = ["Kernel Name", "Metric Name", "Metric Unit", "Minimum", "Maximum", "Average"]
    assert read(table([header, ["a", "Duration", "ns", "990.5", "2,000", "1,500"]])) == [
        ("a", {"duration_ns": 1500})
    ]


@pytest.mark.parametrize("duration", ["Duration [us]", "Duration [usecond] (96,5)", "DURATION (US)"])
def test_gui_summary(duration):
    rows = [
        [
            "ID",
            "Function Name",
            duration,
            "Compute Throughput [%]",
            "# Registers [register/thread]",
            "Grid Size",
        ],
        ["0", "blur", "96,5", "38,50 (+4,1%)", "24", "  12,   8,    1"],
    ]
    metrics = {"duration_ns": 96500, "sm_pct": 38.5, "registers_per_thread": 24, "grid_blocks": 96}
    assert read(table(rows)) == [("blur", metrics)]


def test_gui_export_of_one_result():
    rows = [
        ["ID", "0"],
        ["Function Name", "blur"],
        ["gpu__time_duration.sum [us]", "96.5"],
        [f"{DRAM} [%]", "7 {4}"],
    ]
    assert read(table(rows)) == [("blur", {"duration_ns": 96500, "dram_pct": 7})]


def test_launches_without_an_id_stay_apart():
    rows = [["Kernel Name", "Metric Name", "Metric Unit", "Metric Value"]]
    rows += [["a", "Duration", "ns", value] for value in ("10", "20")]
    assert read(table(rows)) == [("a", {"duration_ns": 10}), ("a", {"duration_ns": 20})]


@pytest.mark.parametrize(
    ("title", "ours"), [("SOL DRAM", "dram_pct"), ("SM [%]", "sm_pct"), ("SOL L2", "l2_pct")]
)
def test_titles_of_older_versions(title, ours):
    assert read(one_metric(title, "%", "12.5")) == [("k", {ours: 12.5})]


@pytest.mark.parametrize(("name", "unit"), [("gpu__time_active.sum", "us"), ("Elapsed Cycles", "cycle")])
def test_nothing_else_passes_for_the_duration(name, unit):
    assert read(one_metric(name, unit, "12.5")) == [("k", {})]


RAW_HEADER = "ID,Kernel Name,gpu__time_duration.sum,launch__grid_size,gpc__cycles_elapsed.avg\n,,us,,cycle\n"
REFUSED = {
    "'1,234' is ambiguous": one_metric("Duration", "us", "1,234"),
    "'1.234' is ambiguous": one_metric("Duration", "us", "1.234"),
    "'1.25' on line 4.*'18,43' on line 2": table(DETAILS).replace("18,432", "18,43"),
    "'9.500000' on line 3.*'1,5' on line 3": RAW_HEADER + '0,a,"1,5","524,288",9.500000\n',
    "line 4: Duration is '25-Jan'": table(DETAILS).replace("1.25", "25-Jan"),
    "Duration is '-3'": one_metric("Duration", "us", "-3"),
    "Duration has no unit": table([row[:4] + row[5:] for row in DETAILS]),
    "Duration cannot be in the unit 'cycle'": one_metric("Duration", "cycle", "12"),
    "two different values": table([*DETAILS, [*DETAILS[3][:-1], "2.50"]]),
    "separator inside an unquoted value": RAW_HEADER + "0,a,1,5,16,99\n",
    "no Metric Value": table([row[:-1] for row in DETAILS]),
    "no kernels with metrics": table(DETAILS[:1]),
    "the profiler said: ==ERROR== ERR_NVGPUCTRPERM": "==PROF== Connected\n==ERROR== ERR_NVGPUCTRPERM\n",
    "no CSV header": "name,age\nx,3\n",
    "Kernel Name and metrics": 'ID,Kernel Name,Grid Size,Gpu Time\n0,a,"(8, 1, 1)",1.5\n',
    "Git LFS pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "empty": "",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_file_and_the_cause(cause):
    with pytest.raises(UsageError, match=f"profile.csv: .*{cause}"):
        read(REFUSED[cause])


def test_a_cut_anywhere_inside_a_row_is_refused():
    whole = table(DETAILS)
    last_row = whole.rindex("\n", 0, -1) + 1
    for end in range(last_row + 1, len(whole) - 1):
        with pytest.raises(UsageError, match="cut off"):
            read(whole[:end])
