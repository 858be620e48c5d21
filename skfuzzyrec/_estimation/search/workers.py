"""Running a search's independent jobs, with the same result on any number of threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from ..one_step.samples import Progress

type Job[Result] = Callable[[Any, np.random.RandomState], Result]


class Workers:
    """Gives each job a random state of its own, and reports their progress."""

    def __init__(self, rng: np.random.RandomState, n_threads: int, progress: Progress) -> None:
        self.rng, self.n_threads, self.progress = rng, n_threads, progress
        self.stopped = False  # whether a callback has asked for an end

    def map[Result](self, job: Job[Result], items: Sequence[Any], name: str | None) -> list[Result]:
        """Return the job's result on each item, or on the first few if a callback stops it."""
        return list(self.stream(job, items, len(items), name, len(items)))

    def stream[Result](
        self, job: Job[Result], items: Iterable[Any], ahead: int, name: str | None, most: int
    ) -> Iterator[Result]:
        """Yield the results in order. An item is drawn once that `ahead` places before is yielded.

        So later items may depend on earlier results, and no thread waits for a whole generation.
        """
        pool = ThreadPoolExecutor(self.n_threads)
        pending: deque[Callable[[], Result]] = deque()

        def getters() -> Iterator[Callable[[], Result]]:
            for item in items:
                call = partial(job, item, np.random.RandomState(self.rng.randint(2**31 - 1)))
                pending.append(pool.submit(call).result if self.n_threads > 1 else call)
                if len(pending) == ahead:
                    yield pending.popleft()
            while pending:
                yield pending.popleft()

        try:
            for get in self.progress(getters(), name, most) if name else getters():
                yield get()
        finally:
            pool.shutdown(cancel_futures=True)
        self.stopped |= bool(pending)
