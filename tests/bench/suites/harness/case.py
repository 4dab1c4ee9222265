"""What a suite is made of. Its module has a docstring for --help, and a list named CASES."""

from collections.abc import Callable
from dataclasses import dataclass

from .bench import Bench
from .sides import Sides


@dataclass(frozen=True)
class Target:
    """The ratios that a group of cases must reach: each, and as a geometric mean. 0 is none."""

    name: str
    least: float = 0
    mean: float = 0


@dataclass(frozen=True)
class Pace:
    rounds: int
    window_ms: int


ALONE, CROWDED = Pace(7, 100), Pace(5, 500)


@dataclass
class Case:
    name: str
    make: Callable[[Bench], Sides]
    peers: list[str]  # The ratio is to the fastest of these sides. Any other is only reported.
    target: Target | None = None
    unit: str = "us"  # Or else a rate, such as "1/s".
    pace: Pace = ALONE
    is_extra: bool = False  # It runs only with --extras, or by its whole name.
