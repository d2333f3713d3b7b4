"""A realigned row's packs lie across those of the weight and the bias. So these are first copied into a
table, with a row for each place at which a row of x may start. Then their loads are wide too.
"""

from collections.abc import Callable

from torch import Tensor

from kernelscope.kernel import VECTOR_BYTES, ceil_div


def shifted(parameter: Tensor | None, copy: Callable[[Tensor, Tensor], None]) -> Tensor | None:
    """Row r has r unused elements, and then the parameter. `copy(parameter, to)` fills each row of `to`."""
    if parameter is None:
        return None
    pack, width = VECTOR_BYTES // parameter.itemsize, len(parameter)
    pitch = (ceil_div(width, pack) + 1) * pack
    table = parameter.new_empty(pack * pitch)
    copy(parameter, table.as_strided((pack, width), (pitch + 1, 1)))
    return table
