"""A ragged row's packs lie across those of the weight and the bias. So these are first copied into a
table, with a row for each place at which a row of x may start. Then their loads are wide too.
"""

from collections.abc import Callable

from torch import Tensor

from kernelscope.kernel import VECTOR_BYTES, ceil_div


def empty_table(parameter: Tensor) -> Tensor:
    """Row r is to have r unused elements, and then the parameter."""
    pack = VECTOR_BYTES // parameter.itemsize
    return parameter.new_empty(pack, (ceil_div(len(parameter), pack) + 1) * pack)


def shifted(parameter: Tensor | None, copy: Callable[[Tensor, Tensor], None]) -> Tensor | None:
    """The table, flat. `copy(parameter, to)` fills each row of `to`."""
    if parameter is None:
        return None
    table = empty_table(parameter)
    copy(parameter, table.as_strided((len(table), len(parameter)), (table.stride(0) + 1, 1)))
    return table.view(-1)
