"""A simulated fight, against the same fight in version 3, which is extracted from the git history."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.fights import DRAGON_FIGHT_SCRIPT, MELEE_FIGHT_SCRIPT
from benchmarks.results import Result
from benchmarks.timing import measure_median_times

_PROJECT_ROOT = Path(__file__).parent.parent
_VERSION_3_COMMIT = "4203f17"
# For each measure: its ruleset, its script and its number of fights.
_FIGHTS = {
    "`basic`": ("basic", MELEE_FIGHT_SCRIPT, 1000),
    "`house`": ("house", MELEE_FIGHT_SCRIPT, 1000),
    "`5e`": ("5e", MELEE_FIGHT_SCRIPT, 1000),
    "four casters against a dragon": ("5e", DRAGON_FIGHT_SCRIPT, 400),
}


def measure_against_release(directory):
    archive = subprocess.check_output(["git", "archive", _VERSION_3_COMMIT, "tracker"], cwd=_PROJECT_ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=directory, check=True)
    for name, (ruleset_name, script, fight_count) in _FIGHTS.items():
        # The time of a forecast of one fight, which is that of the launch, is subtracted.
        calls = [
            partial(_run_forecast, root, ruleset_name, script, run_count)
            for root in (_PROJECT_ROOT, directory)
            for run_count in (fight_count + 1, 1)
        ]
        total, launch, released_total, released_launch = measure_median_times(5, *calls)
        times = (
            1000 * milliseconds / fight_count for milliseconds in (total - launch, released_total - released_launch)
        )
        yield Result(f"A simulated fight on one core against version 3, {name}", *times, 1, unit="µs")


def _run_forecast(root, ruleset_name, script, run_count):
    """Run the forecast with the package in the directory `root`, on one core."""
    core = str(min(os.sched_getaffinity(0)))
    subprocess.run(
        ["taskset", "-c", core, sys.executable, "-m", "tracker", "run", "-", "--rules", ruleset_name],
        input="\n".join([*script, f"forecast runs={run_count}"]).encode(),
        cwd=root,
        capture_output=True,
        check=True,
    )
