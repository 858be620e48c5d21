"""Timing a call, and a line of a table that sets it beside a peer's."""

import time
from collections.abc import Callable, Iterator
from typing import Any

Rows = Iterator[dict[str, object]]


def timed(function: Callable[..., Any], *arguments: Any) -> float:
    """Return the best time of at least two calls, over at least 0.3 s; one call if it is slow."""
    times: list[float] = []
    while sum(times) < 0.3 or (len(times) < 2 and times[0] < 8):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def row(
    job: str, peer: str, times: tuple[float, float], errors: tuple[float, ...] = ()
) -> dict[str, object]:
    """Return a line of the table; `times` and `errors` are ours, then the peer's."""

    def show(seconds: float) -> str:
        unit, size = next(
            u for u in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)] if seconds >= u[1]
        )
        return f"{float(f'{seconds / size:.3g}'):g} {unit}"

    line = {"Job": job, "Peer": peer, "Ours": show(times[0]), "Theirs": show(times[1])}
    return line | {
        "Speed-up": times[1] / times[0],
        "RMSE, ours / theirs": " / ".join(f"{e:.3g}" for e in errors),
    }
