"""Timing calls within this process."""

import time
from statistics import median


def measure_time_ms(function):
    start_time = time.perf_counter()
    function()
    return (time.perf_counter() - start_time) * 1000


def measure_median_times(run_count, *functions):
    """Return the median milliseconds of each of `functions`. They alternate, so a change in load affects them all."""
    times_by_run = [[measure_time_ms(function) for function in functions] for _ in range(run_count)]
    return [median(times) for times in zip(*times_by_run, strict=True)]
