"""Which language for which work? The shortest of those that are not notably slower than the fastest."""

from kernelscope.paper.answer import Answer, names
from kernelscope.paper.front_page import other_choices
from kernelscope.paper.questions.baseline import on_other_gpus, outcome, pays
from kernelscope.paper.questions.costs import lines_of
from kernelscope.paper.results import Comparison, Results, is_notable
from kernelscope.report import words
from kernelscope.report.document import Column, Row, Table, text_column
from kernelscope.report.palette import look
from kernelscope.report.study import grouped


def answer(results: Results) -> Answer:
    lines = lines_of(results)

    def chosen(comparison: Comparison) -> str:
        near = (name for name, lag in comparison.lags.items() if not is_notable(lag))
        return min(
            near,
            key=lambda name: (lines.get(comparison.family, {}).get(name, 0), comparison.lags[name].value),
        )

    def advice(comparisons: list[Comparison]) -> str:
        by_language = grouped(comparisons, chosen).items()
        return "; ".join(
            f"{look(n).name} for {words.listing(map(results.name, cs), 12)}" for n, cs in by_language
        )

    comparisons = list(results.leading.values())
    gains, others = list(filter(pays, comparisons)), [c for c in comparisons if not pays(c)]
    lead = words.sentences(
        f"Where a kernel gains over PyTorch, choose {advice(gains)}." if gains else None,
        f"Keep PyTorch for {words.listing(map(results.name, others), 12)}." if others else None,
        on_other_gpus(results),
    )
    rows: list[Row] = [
        [
            results.name(c),
            outcome(c),
            look(chosen(c)).name,
            words.times(c.speedups[chosen(c)].value),
            words.count(lines.get(c.family, {}).get(chosen(c))),
            ""
            if chosen(c) in c.front
            else f"{names([c.fastest])}, {words.times(c.speedups[c.fastest].value)}",
        ]
        for c in comparisons
    ]
    columns = [
        text_column("Work", 1.9),
        text_column("The best kernel", 1.3),
        text_column("If you write one", 1.4),
    ]
    columns += [Column("Its speed-up"), Column("Its lines", 0.8), Column("Faster, but longer", 1.6)]
    caption = (
        "The language for each kind of work. It is given also where no kernel gains, for whoever must "
        "write one to change or to fuse the operation."
    )
    table = Table(caption, columns, rows, compact=True)
    return Answer(lead, {"thesis": words.sentences(*other_choices(results)), "table": table})
