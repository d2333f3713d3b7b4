"""How an op's rate changes with its batch, sequence and hidden size."""

from kernelscope.report import words
from kernelscope.report.charts.scaling import Series, scaling_chart
from kernelscope.report.document import Figure
from kernelscope.report.study import Contest, by_dtype, grouped, series

MOST_PANELS = 4  # each way
LEAST_SHAPES = 3  # two points show no trend that the bars did not
MATRIX_DIMENSIONS = {
    "bmm": ("Batch", "Sequence, M", "Hidden size, K", "N"),
    "mm": ("M", "K", "N"),
    "addmm": ("M", "K", "N"),
}
DIMENSIONS_BY_RANK = {1: ("Length",), 2: ("Rows", "Width"), 3: ("Batch", "Sequence", "Hidden size")}


def figure(contests: list[Contest]) -> Figure | None:
    same_rank = max(grouped(contests, lambda contest: len(contest.case.shape)).values(), key=len)
    dtypes = {
        dtype: group
        for dtype, group in list(by_dtype(same_rank).items())[:MOST_PANELS]
        if len({contest.case.shape for contest in group}) >= LEAST_SHAPES
    }
    if not dtypes:
        return None
    matrices = contests[0].multiplies_matrices
    dimensions = _varied_dimensions([contest for group in dtypes.values() for contest in group])
    grid = {
        dtype: {title: _against_size(group, index, matrices) for title, index in dimensions.items()}
        for dtype, group in dtypes.items()
    }
    if not any(points for row in grid.values() for points in row.values()):
        return None
    caption = words.sentences(
        f"Scaling of {contests[0].case.op}.",
        "A mark is the median over the shapes of that size; the other dimensions vary too."
        if len(dimensions) > 1
        else None,
    )
    return Figure(caption, scaling_chart(grid, "TFLOP/s" if matrices else "GB/s"))


def _varied_dimensions(contests: list[Contest]) -> dict[str, int]:
    """Axis titles and their places in the shape. Dimensions that are always equal share a panel."""
    case = contests[0].case
    names = MATRIX_DIMENSIONS.get(case.op) or DIMENSIONS_BY_RANK.get(len(case.shape), ())
    if len(names) != len(case.shape):
        names = tuple(f"Dimension {index + 1}" for index in range(len(case.shape)))
    alike = grouped(range(len(names)), lambda index: tuple(c.case.shape[index] for c in contests))
    varied = [indices for sizes, indices in alike.items() if len(set(sizes)) > 1]
    return {f"{' = '.join(names[i] for i in same)} (count)": same[0] for same in varied[:MOST_PANELS]}


def _against_size(contests: list[Contest], dimension: int, matrices: bool) -> Series:
    rates = series(contests, lambda score: score.tflops if matrices else score.gbps)
    sizes = [contest.case.shape[dimension] for contest in contests]
    return {
        framework: [(size, rate) for size, rate in zip(sizes, values, strict=True) if rate]
        for framework, values in rates.items()
        if any(values)
    }
