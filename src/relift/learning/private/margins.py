"""One term's shares, reconciled from all the noisy tables that it appears in."""

from dataclasses import dataclass

import numpy as np

from relift.tables.arrays import Floats, Ints

EVIDENT = 2.5  # standard deviations above zero, for a value that may well never occur


@dataclass(frozen=True)
class Margin:
    """A normal estimate of the shares of a term's codes. The `doubtful` ones may not occur."""

    shares: Floats
    covariance: Floats
    doubtful: tuple[int, ...] = ()

    @classmethod
    def of_counts(
        cls, counts: Floats, variances: Floats, rows: float, doubtful: tuple[int, ...] = ()
    ) -> "Margin":
        return cls(counts / rows, np.diag(variances / rows**2), doubtful)

    def given(self, cells: Ints, shares: Floats, variance: float) -> "Margin":
        """The estimate after seeing noisy shares of the cells that the codes fall in."""
        sums = np.eye(len(shares))[:, cells]
        across = sums @ self.covariance
        gain = np.linalg.solve(across @ sums.T + (variance + 1e-14) * np.eye(len(sums)), across).T
        posterior = self.shares + gain @ (shares - sums @ self.shares)
        return Margin(posterior, self.covariance - gain @ across, self.doubtful)

    def distribution(self) -> Floats:
        """The nearest shares that are not negative and add up to 1, noisy ones moving most."""
        variances = np.maximum(np.diag(self.covariance), 1e-16)
        possible = np.ones(len(variances), bool)
        for code in self.doubtful:
            possible[code] = self.shares[code] > EVIDENT * np.sqrt(variances[code])
        if not possible.any():
            possible[np.argmax(self.shares)] = True
        shares = np.zeros(len(variances))
        shares[possible] = on_simplex(self.shares[possible], variances[possible])
        return shares


def on_simplex(shares: Floats, variances: Floats) -> Floats:
    """Weighted least squares under both constraints: max(share − λ·variance, 0) for the right λ."""
    order = np.argsort(-shares / variances)
    levels = (np.cumsum(shares[order]) - 1) / np.cumsum(variances[order])
    result = np.maximum(shares - levels.max() * variances, 0)
    normalised: Floats = result / result.sum()
    return normalised
