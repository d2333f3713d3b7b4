"""Launches a script's Helion kernel."""

from typing import Any

import helion


def run_helion(kernel: helion.Kernel, config: dict[str, Any], *args: Any) -> None:
    """With this configuration, and no search. On the CPU, in Helion's reference mode."""
    if args[0].is_cpu:
        helion.kernel(kernel.fn, ref_mode=helion.RefMode.EAGER)(*args)
    else:
        kernel.bind(args).compile_config(helion.Config(**config))(*args)
