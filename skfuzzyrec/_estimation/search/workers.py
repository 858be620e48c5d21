"""Running a search's independent jobs, with the same result on any number of threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from ..one_step.samples import Progress

Result = TypeVar("Result")


class Workers:
    """Gives each job a random state of its own, and reports their progress."""

    def __init__(self, rng: np.random.RandomState, n_threads: int, progress: Progress) -> None:
        self.rng, self.n_threads, self.progress = rng, n_threads, progress
        self.stopped = False  # whether a callback has asked for an end

    def map(
        self,
        job: Callable[[Any, np.random.RandomState], Result],
        items: Sequence[Any],
        name: str | None,
    ) -> list[Result]:
        """Return the job's result on each item, or on the first few if a callback stops it."""
        rngs = map(np.random.RandomState, self.rng.randint(2**31 - 1, size=len(items)))
        pool = ThreadPoolExecutor(self.n_threads)
        try:
            results = (pool.map if self.n_threads > 1 else map)(job, items, rngs)
            done = [
                next(results) for _ in (self.progress(items, name, len(items)) if name else items)
            ]
        finally:
            pool.shutdown(cancel_futures=True)
        self.stopped |= len(done) < len(items)
        return done
