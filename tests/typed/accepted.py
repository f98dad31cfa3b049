"""A program that a type checker must accept. It is never run."""

from pathlib import Path
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import simcore

network = simcore.read(Path("links.csv"), user="customer", object=2, min_rating=3, names={"1": "one"})
assert_type(network, simcore.Network)

print(simcore.similarity(network, "sal", top_k=10, threads=2, memory="2GB").nnz)
print(simcore.similarity(network, lambda c, ka, kb: c / kb, rows=[7, 3], dtype="float64").nnz)
assert_type(simcore.similarity(network, "cos", layout="dense"), NDArray[np.floating[Any]])
assert_type(simcore.similarity(network, ["jac", "md"], shrinkage=5), dict[str, Any])
assert_type(simcore.similarity(network, "all"), dict[str, Any])

result = simcore.compute(network, measures="sal", top_k=50)
assert_type(result, simcore.Result)
assert_type(simcore.compute(network, "similar.h5", "jac", force=True), None)
with simcore.open(Path("similar.h5")) as opened:
    assert_type(opened.neighbors("227"), simcore.Table)
assert_type(simcore.neighbors(result, "227", top_k=5)[0], dict[str, Any])

print(simcore.recommend(network, "md", users=["7"], length=10)[0]["object"])
assert_type(simcore.recommend(network, output="lists.csv"), None)
print(simcore.evaluate(network, "jac", split="time", test_share=0.2).to_pandas())
print(simcore.stability(network, "study", eta=[0.1, 0.5], repeats=2)[0]["rho"])
print(simcore.advise(network, length=20)[0]["pick"], simcore.measures()[:3].to_arrow(), simcore.__version__)
