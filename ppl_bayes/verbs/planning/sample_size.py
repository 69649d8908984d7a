"""The smallest study whose biases are, and stay, small enough."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from ...numerics import Array
from ...numerics.text import chance
from .bias import Question

LARGEST = 10**12
_GLANCE = 0.1  # the share of a simulation that settles a size far from the bounds
_CLEAR = 4.0  # Monte Carlo errors


@dataclass(eq=False)
class _Trials:
    """The sizes that have been tried, with both biases at each."""

    question: Question
    bounds: Array
    sizes: Array = field(default_factory=lambda: np.empty(0))
    biases: Array = field(default_factory=lambda: np.empty((0, 2)))
    errors: Array = field(default_factory=lambda: np.empty(0))
    close: float = np.nan  # the last size that a glance did not settle

    def add(self, sizes: Array) -> None:
        """Try some sizes."""
        simulated = not self.question.study.exact
        found = (
            np.array([*map(self._simulated, sizes)]).T if simulated else self.question.biases(sizes)
        )
        self.sizes, self.errors = np.append(self.sizes, sizes), np.append(self.errors, found[2])
        self.biases = np.vstack([self.biases, np.transpose(found[:2])])

    def _simulated(self, n: float) -> Array:
        """Give the biases and their error, from fewer data sets where that leaves no doubt."""
        if not 0.8 < n / self.close < 1.25:
            found = np.ravel(replace(self.question, effort=_GLANCE).biases(np.array([n])))
            if not found[2] or abs(np.max(found[:2] - self.bounds)) > _CLEAR * found[2]:
                return found
        self.close = n
        return np.ravel(self.question.biases(np.array([n])))

    @property
    def failed(self) -> Array:
        """Whether each size broke a bound."""
        return ~(self.biases <= self.bounds).all(axis=1)

    @property
    def hopeless(self) -> Array:
        """Whether at each size the data often favour a false value, as fewer data would too."""
        return self.biases[:, 1] > max(0.25, 2 * self.bounds[1])

    def least(self, n: int) -> int:
        """Give the first size from n that no failure rules out."""
        if not self.question.quick:
            n = max(n, int(self.sizes[self.hopeless].max(initial=0)) + 1)
        while n <= (last := self.sizes[self.failed & (self.sizes <= 2 * n)].max(initial=0)):
            n = int(last) + 1
        return n

    def next(self, n: int) -> Array:
        """Give sizes that may rule out n, though no failure so far does; none once it stands."""
        passing = self.sizes[self.sizes >= n].min(initial=np.inf)
        if passing > 2 * n:  # a failure at 2n rules out every size up to it, so look there first
            leap = not self.question.quick and self.hopeless.all()
            return np.array([(8.0 if leap else 2.0) * n])
        if passing > n and not self.question.quick:
            return np.array([self._crossing(n, passing)])
        sizes = self.window(n)
        for some in sizes[:: 1 + len(sizes) // 64], sizes:
            if (new := np.setdiff1d(some, self.sizes)).size:
                break
        return new

    def _crossing(self, n: int, passing: float) -> float:
        """Guess the first size from n that passes, where each is too dear to try them all.

        The normal score of a bias is nearly a line in the root of the size.
        """
        pair = [np.flatnonzero(self.sizes == size) for size in (n - 1, passing)]
        middle = n + (passing - n) // 2
        if not pair[0].size:
            return middle
        scores = special.ndtri(self.biases[np.concatenate(pair)].clip(1e-9, 1 - 1e-9))
        over, under = scores - special.ndtri(self.bounds)
        low, high = np.sqrt([n - 1, passing])
        share = np.max(np.where(over > 0, over / (over - under), 0.0))
        guess = np.ceil((low + share * (high - low)) ** 2)
        # Where the guesses keep falling on one side, each goes twice as far as the last could.
        failed = self.failed[self.sizes >= n / 2][::-1]
        run = int(np.argmin(np.append(failed == failed[0], False)))
        least = min(2.0 ** max(run - 2, 0), (passing - n + 1) // 2)
        return float(np.clip(guess, n - 1 + least, passing - least))

    def window(self, n: int) -> Array:
        """List the sizes to try from n to 2n: a run of them, and a spread over the rest."""
        run = 1 if self.errors[self.sizes == n].any() else self.question.teeth(n)
        sizes = np.arange(n, n + min(n + 1, run), dtype=float)
        if len(sizes) > n:
            return sizes
        return np.union1d(sizes, np.round(np.linspace(n, 2 * n, max(run, 3))))


def sample_size(question: Question, against: float, in_favor: float) -> tuple[int, str]:
    """Give the size, and a note on any that were not tried.

    Biases of counts go up and down with n, so a root is not enough.
    """
    trials, n = _Trials(question, np.array([against, in_favor])), 1
    while (sizes := trials.next(n)).size:
        trials.add(sizes)
        if (n := trials.least(n)) > LARGEST:
            (first,), (second,), _ = question.biases(np.array([float(LARGEST)]))
            raise ValueError(
                f"No sample size up to 1e12 reaches against={against:g} and in_favor={in_favor:g}: "
                f"the biases there are {chance(first)} and {chance(second)}. "
                "Allow more bias, or a larger delta."
            )
    tried = np.count_nonzero((trials.sizes >= n) & (trials.sizes <= 2 * n))
    return n, "" if tried > n else f"trying {tried:,} of the sizes from n to 2n"
