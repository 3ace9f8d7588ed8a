"""The options of a fight forecast. The `forecast` command declares them without importing the simulator."""

from typing import Literal

type SpendingMode = Literal["all", "half", "none"]
type TargetingMode = Literal["random", "weakest"]

DEFAULT_RUN_COUNT = 1_000
