"""The covariance that makes a radial-basis network a Gaussian process.

K = v₀·f(r²) + Σ_g v_g·Φ_g Φ_gᵀ + 1 + noise·I

f is the units' profile, and each Φ_g holds other features that the last layer reads. An input has
one relevance, which multiplies it in r² and in each Φ_g. See Rasmussen and Williams (2006).
"""

from typing import Self

import attrs
import numpy as np

from bpkit.plugin import Array
from bpkit_evidence.targets import TargetGroup

JITTER = 1e-7
"""The least noise, as a share of K's diagonal, that keeps K positive definite."""


@attrs.frozen(eq=False)
class Hyperparameters:
    relevances: Array
    """The logarithm of each input's."""
    scales: Array
    """Of the radial units, along each input."""
    variances: Array
    """v₀, each v_g, then the noise."""

    def noise(self, group: TargetGroup) -> Array:
        own = self.variances[-1] + group.least_noise
        return own / group.weights + JITTER * (1 + self.variances[:-1].sum())  # type: ignore[no-any-return]


@attrs.frozen(eq=False)
class Basis:
    """One Φ_g."""

    features: Array
    """(values − means) / divisors, with a mean square of 1 in a row."""
    means: Array
    divisors: Array
    products: Array
    """Which of the features are products of the inputs. The others have no relevance."""
    powers: Array
    """Those features x inputs: the power of each input in each."""

    @classmethod
    def of(cls, values: Array, products: Array, powers: Array, reaches: Array) -> Self:
        """An input counts for less by its `reaches`, as it does in r²."""
        means, divisors = values.mean(axis=0), np.ones(values.shape[1])
        divisors[products] = np.exp(powers @ np.log(reaches))
        features = values - means
        variances = np.einsum("rf,rf->f", features, features) / len(features)
        divisors *= np.sqrt((variances / divisors**2).sum()) or 1
        features /= divisors
        return cls(features, means, divisors, products, powers)

    def spreads(self, relevances: Array, variance: float) -> Array:
        """The standard deviation of each feature's weight, before any row is seen."""
        spreads = np.full(len(self.means), np.sqrt(variance))
        spreads[self.products] *= np.exp(self.powers @ relevances)
        return spreads
