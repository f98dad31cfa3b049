"""Objects in bands of degree, and a bounded sample of them that stands for every band."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Positions
from simcore.data.network import Network
from simcore.sampling.splits import Splitter, Stream
from simcore_fallback.splitting import key_of, mix

MOST_ROWS = 2000
_MOST_UPDATES, _FEWEST_OBJECTS = 5e7, 500
_PAIRS_PER_BAND, _FEWEST_ROWS = 1e6, 40
_LEAST_DEGREES = np.outer(10 ** np.arange(10), (1, 2, 5)).ravel()


@dataclass(frozen=True, eq=False)
class Bands:
    """Degrees 1, 2 to 4, 5 to 9, 10 to 19 and so on. Only bands with an object are held."""

    least: Positions
    most: Positions
    sizes: Positions
    of_objects: Positions
    """Each object's band; -1 if it has no link."""
    drawn: Positions
    """How many objects of each band a sample has."""

    @classmethod
    def of(cls, network: Network) -> "Bands":
        degrees = network.object_degrees
        places = np.searchsorted(_LEAST_DEGREES, degrees, side="right") - 1
        held, sizes = np.unique(places[places >= 0], return_counts=True)
        least, most = _LEAST_DEGREES[held], np.minimum(_LEAST_DEGREES[held + 1] - 1, degrees.max(initial=0))
        drawn = sizes
        if sizes.sum() > MOST_ROWS:
            # The rows of hubs are long, and hubs weigh little in a figure for all objects.
            pairs = np.minimum(least * _activity(network), len(degrees))
            drawn = np.minimum(sizes, np.maximum(_PAIRS_PER_BAND / pairs, _FEWEST_ROWS).astype(np.int64))
            # Small bands stay whole, and the others share what is left.
            rising = np.sort(drawn)
            drawn = drawn.clip(max=((MOST_ROWS - np.cumsum(rising) + rising) // np.arange(len(rising), 0, -1)).max())
        return cls(least, most, sizes, np.where(places < 0, -1, np.searchsorted(held, places)), drawn)

    def sample(self, splitter: Splitter, repeat: int) -> Positions:
        """At most MOST_ROWS objects, ascending."""
        noise = mix(splitter.object_hashes ^ key_of(splitter.seed, repeat, Stream.ROWS))
        members = (np.flatnonzero(self.of_objects == band) for band in range(len(self.sizes)))
        drawn = [each[np.argsort(noise[each])[:count]] for each, count in zip(members, self.drawn, strict=True)]
        return np.sort(np.concatenate([np.empty(0, np.int64), *drawn]))

    def weights(self, rows: Positions) -> NDArray[np.float64]:
        """For how many objects of its band each of these stands."""
        bands = self.of_objects[rows]
        return self.sizes[bands] / np.bincount(bands)[bands]


def thinned(objects: NDArray[np.bool_], network: Network, splitter: Splitter) -> NDArray[np.bool_]:
    """All the marked objects, or a random part of them if their rows would be much work."""
    work = network.object_degrees[objects].sum() * _activity(network)
    share = max(_MOST_UPDATES / work, _FEWEST_OBJECTS / np.count_nonzero(objects))
    kept: NDArray[np.bool_] = mix(splitter.object_hashes ^ key_of(splitter.seed, 0, Stream.ROWS)) <= share * 2.0**64
    return objects & kept


def _activity(network: Network) -> float:
    """The degree of the average link's user."""
    return float((network.user_degrees**2).sum() / network.link_count)
