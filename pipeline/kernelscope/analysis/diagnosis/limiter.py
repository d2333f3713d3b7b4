"""The one resource that bounds a call's time."""

import math

from kernelscope.records import KernelProfile

# Nsight Compute's own rules call a unit saturated from 80%, and a kernel latency-bound under 60%.
SATURATED_PCT = 80
BUSY_PCT = 60
# Any stream with enough loads in flight passes this; one that does not is short of loads, not of DRAM.
DRAM_BOUND_PCT = 75
# A unit this close to the throughput that it is part of explains that throughput.
EXPLAINS = 0.85
# An empty kernel takes 2 to 3 µs under the profiler: under this, that is half of the time.
LAUNCH_BOUND_NS = 5000
# Libraries often leave a few SMs idle for the sake of a better tile.
FILLED_SHARE = 0.75
# With fewer than five warps to a scheduler, ordinary loads are not hidden.
LOW_OCCUPANCY_PCT = 30

UNITS = {
    "dram_pct": "DRAM",
    "tensor_pct": "tensor pipe",
    "fma_pct": "FMA pipe",
    "shared_pct": "shared memory",
    "issue_pct": "issue",
    "l2_pct": "L2",
    "l1_pct": "L1",
    # These two are maxima over many units, and are named only where no unit above explains them.
    "memory_pct": "memory system",
    "sm_pct": "SM pipes",
}
MEMORY_PATH = ("dram_pct", "l2_pct", "l1_pct", "memory_pct")
STALLS = {
    "long_scoreboard": "waiting for global or local memory",
    "short_scoreboard": "waiting for shared memory or special functions",
    "mio_throttle": "queueing for shared memory or special functions",
    "lg_throttle": "queueing for global or local memory",
    "math_pipe_throttle": "queueing for an arithmetic pipe",
    "barrier": "waiting at a barrier",
    "gmma": "waiting for the tensor cores",
    "wait": "waiting for the previous instruction",
    "not_selected": "ready, behind another warp",
    "no_instruction": "waiting for instructions",
}


def find_limiter(call: KernelProfile, sm_count: float | None) -> tuple[str | None, str]:
    """The limiter and its evidence; None where the counters cannot tell."""
    metrics = call.metrics
    loads = {name: metrics[name] for name in UNITS if name in metrics}
    for cache in loads.keys() & {"l1_pct", "l2_pct"}:
        # These overstate: L1 is rated over its active cycles only, and L2 includes its internal links.
        loads[cache] = min(loads[cache], loads.get("memory_pct", 100))
    highest = max(loads.values(), default=0)
    has_both_sides = "sm_pct" in loads and ("memory_pct" in loads or "dram_pct" in loads)

    if _busiest(loads) == "dram_pct" and loads["dram_pct"] < DRAM_BOUND_PCT:
        # DRAM has room, and the caches only pass its traffic on. The SMs may be what holds it back.
        loads = {name: load for name, load in loads.items() if name not in MEMORY_PATH}
    if (busiest := _busiest(loads)) and max(loads.values()) >= (
        BUSY_PCT if has_both_sides else SATURATED_PCT
    ):
        return UNITS[busiest], f"{UNITS[busiest]} at {loads[busiest]:.0f}% of peak"
    if not has_both_sides:
        return None, "the memory and SM throughputs were not both collected"

    idle = f"no unit is above {highest:.0f}% of peak"
    if metrics.get("duration_ns", math.inf) < LAUNCH_BOUND_NS:
        return "launch", f"{idle}, and the call lasts only {metrics['duration_ns'] / 1e3:.1f} µs"
    if sm_count and metrics.get("grid_blocks", math.inf) < FILLED_SHARE * sm_count:
        return "occupancy", f"{idle}, with {metrics['grid_blocks']:.0f} blocks for {sm_count:.0f} SMs"
    waves = metrics.get("waves", 0)
    if waves > 1 and waves / math.ceil(waves) < FILLED_SHARE:
        return "tail wave", f"{idle}, and the last of {math.ceil(waves)} waves is {waves % 1:.0%} full"
    if metrics.get("occupancy_pct", 100) < LOW_OCCUPANCY_PCT:
        return "occupancy", f"{idle}, at {metrics['occupancy_pct']:.0f}% occupancy"
    stall = top_stall(call)
    return "latency", f"{idle}, and {stall}" if stall else idle


def _busiest(loads: dict[str, float]) -> str | None:
    return next((name for name, load in loads.items() if load >= EXPLAINS * max(loads.values())), None)


def top_stall(call: KernelProfile) -> str | None:
    if not call.stalls:
        return None
    reason, share = max(call.stalls.items(), key=lambda stall: stall[1])
    name = reason.replace("_", " ")
    state = STALLS.get(reason, f"stalled on {name}")
    state += f" ({name})" * (name not in state)
    return f"warps spend {share:.0f}% of their cycles {state}"
