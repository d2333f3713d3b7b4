"""The dashboard in a real browser, with no network."""

import csv
import shutil

import factories as f
import pytest
import report_factories as made
from msgspec.structs import replace

from kernelscope.report.dashboard import dashboard
from kernelscope.report.study import Study

pytestmark = pytest.mark.services

AWKWARD = '=1+1</script><b id="injected">, "quoted"'
BARS = "Object.fromEntries(Chart.getChart('by-workload').data.datasets.map(set => [set.label, set.data]))"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path, without_figures):
    """Opens the dashboard of some workloads. Afterwards, it must have raised and requested nothing."""
    path, requests, errors = tmp_path / "dashboard.html", [], []
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))

        def show(*workloads):
            sweep = f.sweep(*workloads)
            path.write_text(dashboard(Study.of([sweep], made.Shelf().read_file), made.compose(sweep)))
            page.goto(path.as_uri())
            return page

        yield show
    assert errors == []
    assert requests == [path.as_uri()]


def column(page, key):
    place = page.locator(f"#sort-{key}").evaluate("button => button.parentElement.cellIndex")
    return page.locator(f"tbody td:nth-child({place + 1})").all_inner_texts()


def test_the_menus_choose_what_is_charted(show):
    page = show(
        f.workload({"torch": 1000.0, "cuda": 800.0}, dtype="fp32"),
        f.workload({"torch": 500.0, "cuda": 400.0, "triton": 4.0}),
        f.workload({"torch": 900.0}, gpu="h100"),
        f.workload({"torch": 700.0}, op="softmax"),
    )
    assert page.evaluate(BARS)["CUDA vectorized"] == pytest.approx([1.25, 1.25], rel=0.01)
    page.select_option("#metric", "time_us")
    page.select_option("#dtype", "fp16")
    assert page.evaluate(BARS) == {  # Triton's impossible time is in the table alone
        "PyTorch eager": pytest.approx([500], rel=0.01),
        "CUDA vectorized": pytest.approx([400], rel=0.01),
    }
    assert column(page, "framework") == ["PyTorch", "CUDA", "Triton"]
    page.select_option("#gpu", "H100")
    assert page.evaluate(BARS) == {"PyTorch eager": pytest.approx([900], rel=0.01)}
    page.select_option("#op", "softmax")
    assert page.evaluate(BARS) == {"PyTorch eager": pytest.approx([700], rel=0.01)}


def test_the_table_sorts_by_number_with_the_unmeasured_last(show):
    page = show(f.workload({"torch": 1000.0, "cuda": "wrong", "triton": 900.0, "helion": 20000.0}))
    page.click("#sort-time_us")
    assert column(page, "framework") == ["Triton", "PyTorch", "Helion", "CUDA"]
    page.click("#sort-time_us")
    assert column(page, "framework") == ["Helion", "PyTorch", "Triton", "CUDA"]


def test_users_names_stay_text_on_the_page_and_in_the_csv(show):
    workload = f.workload({"torch": 500.0, "user": "wrong"})
    workload.results[1].case = replace(workload.results[1].case, variant=AWKWARD)
    page = show(workload, f.workload({"torch": 700.0}, op="softmax"))
    assert column(page, "variant") == ["eager", AWKWARD]
    assert page.locator("#injected").count() == 0

    def downloaded(button):
        with page.expect_download() as download:
            page.click(button)
        with download.value.path().open(encoding="utf-8-sig", newline="") as stream:
            return list(csv.DictReader(stream))

    baseline, user = downloaded("#download-view")
    assert float(baseline["time_us"]) == pytest.approx(500, rel=0.01)
    assert (user["variant"], user["time_us"]) == (f"'{AWKWARD}", "")
    assert len(downloaded("#download-all")) == 3


def test_a_cpu_sweep_charts_accuracy(show):
    page = show(made.on_cpu())
    assert "say nothing about GPU speed" in page.inner_text("#note")
    assert page.evaluate(BARS)["Triton vectorized"] == [f.ACCURACY.rel_l2_error]


@pytest.mark.parametrize("workloads", [[], [f.workload({"torch": "error"})]])
def test_without_times_there_is_no_chart(show, workloads):
    page = show(*workloads)
    assert page.locator("canvas:visible").count() == 0
    assert page.locator("tbody tr").count() == len(workloads)
