"""Published ways to choose among many supplements before a MEM is fitted."""

from abc import ABC, abstractmethod

import numpy as np

from ...arguments import whole_number
from ..base import settings_repr


class Selection(ABC):
    """Chooses supplements by their scores. Subclass it and write `choose`.

    A supplement's score is its inclusion probability in a MEM of it and the primary alone. Choosing
    by agreement with the primary's own noise makes intervals too narrow.
    """

    @abstractmethod
    def choose(self, scores: np.ndarray) -> list[np.ndarray]:
        """Hook: groups of positions in `scores`, which run from best to worst.

        Each group is pooled into one supplement; a position in none is left out.
        """

    def __repr__(self) -> str:
        return settings_repr(self)


class TopSources(Selection):
    """Iterated MEM (iMEM): keep the `q` supplements with the best scores."""

    def __init__(self, q: int) -> None:
        self.q = whole_number("q", q)

    def choose(self, scores: np.ndarray) -> list[np.ndarray]:
        return [np.array([rank]) for rank in range(min(self.q, len(scores)))]


class ClusteredSources(Selection):
    """Data-driven MEM (dMEM): pool the better supplements into at most `k` runs of adjacent rank.

    The better ones are those before the least-squares change point in the sorted scores.
    """

    def __init__(self, k: int) -> None:
        self.k = whole_number("k", k)

    def choose(self, scores: np.ndarray) -> list[np.ndarray]:
        kept = len(scores)
        if scores[0] - scores[-1] > 1e-12:
            before = np.arange(1, len(scores))
            explained = np.cumsum(scores - scores.mean())[:-1] ** 2 / (before * before[::-1])
            kept = before[np.argmax(explained)]
        return np.array_split(np.arange(kept), min(self.k, kept))
