"""The benchmark's networks: four public ones under SIMCORE_DATA, and generated ones of stated shapes."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

import simcore

SCRATCH = Path(__file__).parent.parent / "build" / "benchmarks"


class Shape(NamedTuple):
    users: int
    objects: int
    links: int
    work: float
    """Σ k_u², which sets how skewed the users' degrees are."""
    top_degrees: tuple[int, ...] = ()
    """The users of the 1st, 10th, 100th object and so on. Without them, the objects' degrees are log-normal."""


FILES = {
    "Last.fm": "lastfm/user_artists.dat",
    "anime": "anime/ratings.tsv.gz",
    "Gowalla": "gowalla/edges.tsv.gz",
    "Epinions": "epinions/ratings.tsv.gz",
    "MovieLens small": "ml-latest-small/ratings.csv",
    "FilmTrust": "filmtrust/ratings.txt",
    "groceries": "layouts/groceries.csv",
    "Delicious": "delicious/contacts.txt",
    "drug targets": "drug-targets/links.tsv",
    "Senate": "senate/sponsors.tsv",
    "Online Retail": "online-retail/log.csv.xz",
}
SHAPES = {
    "ML-1M shape": Shape(6_040, 3_706, 1_000_000, 3.9e8),
    "ML-10M shape": Shape(69_878, 10_677, 10_000_000, 4e9),
    "Amazon shape": Shape(645_056, 99_622, 2_040_000, 4e7),
    "grocery shape": Shape(155_848, 68_509, 1_470_000, 3.7e7, (17_000, 3_300, 930, 200, 30)),
    "10M links": Shape(500_000, 100_000, 10_000_000, 5e8),
    "100M links": Shape(5_000_000, 1_000_000, 100_000_000, 5e9),
}
DENSE = ["anime", "ML-1M shape", "ML-10M shape"]
SPARSE = ["Last.fm", "Gowalla", "Epinions", "Amazon shape"]


def path_of(name: str) -> Path:
    if "SIMCORE_DATA" not in os.environ:
        raise SystemExit("Set SIMCORE_DATA to the folder of public networks; see data/README.md.")
    return Path(os.environ["SIMCORE_DATA"], FILES[name])


@cache
def retail_log() -> pd.DataFrame:
    """Online Retail without returns, guests and postage codes."""
    log = pd.read_csv(path_of("Online Retail"), dtype={"InvoiceNo": str, "StockCode": str}, parse_dates=["InvoiceDate"])
    return log[(log.Quantity > 0) & log.CustomerID.notna() & log.StockCode.str.match(r"\d")]


def saved(name: str) -> Path:
    """The network as a users x objects .npz, made on first use. One without ratings gets seeded ones."""
    path = SCRATCH / f"{name}.npz"
    if not path.exists():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        if name in SHAPES:
            starts, objects, ratings = *generated(SHAPES[name]), None
            shape = SHAPES[name][:2]
        else:
            network = simcore.read(path_of(name))
            starts, objects, ratings = network.user_starts, network.link_objects, network.ratings
            shape = len(network.users), len(network.objects)
        if ratings is None:
            ratings = np.random.default_rng(0).integers(1, 6, len(objects), np.int8)
        matrix = scipy.sparse.csr_matrix((ratings.astype(np.float32), objects, starts.astype(np.int32)), shape)
        scipy.sparse.save_npz(path, matrix, compressed=False)
    return path


@cache
def matrix_of(name: str) -> scipy.sparse.csr_matrix:
    return scipy.sparse.load_npz(saved(name))


def generated(shape: Shape, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Each user's start and each link's object. Degrees are heavy-tailed on both sides, in no order."""
    rng = np.random.default_rng(seed)
    degrees = _user_degrees(shape, rng.standard_normal(shape.users))
    popularity = np.cumsum(_popularity(shape, rng))
    parts = []
    for wanted in np.array_split(degrees, 1 + shape.links // 2_000_000):
        links, missing = np.empty(0, np.int64), wanted
        while missing.any():  # a pair drawn twice is drawn again
            users = np.repeat(np.arange(len(wanted)), missing)
            drawn = users * shape.objects + np.searchsorted(popularity, rng.random(len(users)) * popularity[-1])
            links = np.sort(np.append(links, drawn), kind="stable" if len(links) else None)
            links = links[np.diff(links, prepend=-1) > 0]
            missing = wanted - np.bincount(links // shape.objects, minlength=len(wanted))
        parts.append((links % shape.objects).astype(np.int32))
    return np.append(0, np.cumsum(degrees)), np.concatenate(parts)


def _popularity(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    if not shape.top_degrees:
        return rng.lognormal(0, 1.5, shape.objects)
    ranks = [*10 ** np.arange(len(shape.top_degrees)), shape.objects]
    return np.exp(np.interp(np.log(1 + rng.permutation(shape.objects)), np.log(ranks), np.log([*shape.top_degrees, 1])))


def _user_degrees(shape: Shape, normal: np.ndarray) -> np.ndarray:
    low, high = 0.0, 3.0
    for _ in range(16):
        skew = (low + high) / 2
        weights = np.exp(skew * normal)
        degrees = np.minimum(1 + weights * (shape.links - shape.users) / weights.sum(), 0.6 * shape.objects)
        low, high = (skew, high) if (degrees**2).sum() < shape.work else (low, skew)
    return np.diff(np.rint(np.cumsum(degrees)), prepend=0).astype(np.int64)
