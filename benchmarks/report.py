"""Interleaved runs, and the table that comes of them."""

from collections.abc import Callable, Mapping
from statistics import median


def interleave(rounds: int, contenders: Mapping[str, Callable[[], float]], unit: str) -> dict[str, float]:
    """Each contender's median. They take turns, so that a change in the machine's mood meets all alike."""
    figures: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            figures[name].append(measure())
    for name, own in figures.items():
        print(f"  {name}: {median(own):,.5g} {unit} ({min(own):,.5g} to {max(own):,.5g})", flush=True)
    return {name: median(own) for name, own in figures.items()}


def judge(what: str, ratio: float, at_least: float | None = None, at_most: float | None = None) -> None:
    met = (at_least is None or ratio >= at_least) and (at_most is None or ratio <= at_most)
    goal = f"at least {at_least:.3g}" if at_most is None else f"at most {at_most:.3g}"
    print(f"  => {what}: {ratio:.2f}, goal {goal}: {'met' if met else 'MISSED'}", flush=True)
