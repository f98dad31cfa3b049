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
_LEAST_DEGREES = np.outer(10 ** np.arange(10), (1, 2, 5)).ravel()


@dataclass(frozen=True, eq=False)
class Bands:
    """Degrees 1, 2 to 4, 5 to 9, 10 to 19 and so on. Only bands with an object are held."""

    least: Positions
    most: Positions
    sizes: Positions
    of_objects: Positions
    """Each object's band; -1 if it has no link."""

    @classmethod
    def of(cls, degrees: Positions) -> "Bands":
        places = np.searchsorted(_LEAST_DEGREES, degrees, side="right") - 1
        held, sizes = np.unique(places[places >= 0], return_counts=True)
        most = np.minimum(_LEAST_DEGREES[held + 1] - 1, degrees.max(initial=0))
        return cls(_LEAST_DEGREES[held], most, sizes, np.where(places < 0, -1, np.searchsorted(held, places)))

    def sample(self, splitter: Splitter, repeat: int) -> Positions:
        """At most MOST_ROWS objects, ascending. Small bands are whole, and the others give equal numbers."""
        sizes = np.sort(self.sizes)
        most = ((MOST_ROWS - (np.cumsum(sizes) - sizes)) // np.arange(len(sizes), 0, -1)).max(initial=0)
        noise = mix(splitter.object_hashes ^ key_of(splitter.seed, repeat, Stream.ROWS))
        members = (np.flatnonzero(self.of_objects == band) for band in range(len(sizes)))
        drawn = [each if len(each) <= most else each[np.argpartition(noise[each], most)[:most]] for each in members]
        return np.sort(np.concatenate([np.empty(0, np.int64), *drawn]))

    def weights(self, rows: Positions) -> NDArray[np.float64]:
        """For how many objects of its band each of these stands."""
        bands = self.of_objects[rows]
        return self.sizes[bands] / np.bincount(bands)[bands]


def thinned(objects: NDArray[np.bool_], network: Network, splitter: Splitter) -> NDArray[np.bool_]:
    """All the marked objects, or a random part of them if their rows would be much work."""
    work = network.object_degrees[objects].sum() * (network.user_degrees**2.0).sum() / network.link_count
    share = max(_MOST_UPDATES / work, _FEWEST_OBJECTS / np.count_nonzero(objects))
    kept: NDArray[np.bool_] = mix(splitter.object_hashes ^ key_of(splitter.seed, 0, Stream.ROWS)) <= share * 2.0**64
    return objects & kept
