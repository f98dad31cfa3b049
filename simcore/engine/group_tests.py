"""The engine for --fdr with --groups, where a pair's test counts shared groups, and its score counts shared users.

The kernels can only hold a pair's own overlap to a minimum. So a second engine, on the network of groups, finds the
pairs that pass, and only those are scored.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from simcore.catalog.specs import parse_spec
from simcore.data.csr import Csr, Positions, entry_keys, search_sorted_keys, stack_rows
from simcore.data.groups import merge_groups
from simcore.data.network import Network
from simcore.engine.score_spec import MinOverlaps, PairScores, ScoreSpec, keep_scored
from simcore.engine.similarity import Engine
from simcore.options.records import Resources
from simcore.runtime.tasks import split_by_cost

# What a passing pair takes for each measure, with its working copies; and their share of the memory budget.
_BYTES_PER_PAIR = 64
_BUDGET_SHARE = 1 / 4


def make_engine(network: Network, score_spec: ScoreSpec, resources: Resources, *, top_only: bool = False) -> Engine:
    """Return an engine in which the spec's minimum overlaps count groups, if the network has any."""
    if network.user_groups is None or score_spec.min_overlaps is None:
        return Engine(network, score_spec, resources, top_only=top_only)
    return _GroupTestedEngine(network, score_spec, resources)


class _GroupTestedEngine(Engine):
    """An engine that scores a pair 0 unless enough groups have both objects. It gives no `totals`."""

    def __init__(self, network: Network, score_spec: ScoreSpec, resources: Resources) -> None:
        one_user = MinOverlaps(np.zeros(len(network.objects), np.int32), np.ones((1, 1), np.int32))
        super().__init__(network, replace(score_spec, min_overlaps=one_user), resources.share(2))
        self.score_spec = score_spec
        tests = ScoreSpec(
            (parse_spec("cn"),), dtype="float32", candidates=score_spec.candidates, min_overlaps=score_spec.min_overlaps
        )
        self._tester = Engine(merge_groups(network), tests, resources.share(2))
        self._max_pairs = resources.budget * _BUDGET_SHARE / _BYTES_PER_PAIR / len(score_spec.specs)

    def sparse_rows(self, rows: Positions, top_k: int | None = None, *, overlaps: bool = False) -> dict[str, Csr]:
        spans = list(split_by_cost((self._tester.max_row_lengths[rows], self._max_pairs))) or [(0, 0)]
        parts = [self._score_passing(rows[first:stop], top_k, overlaps) for first, stop in spans]
        return {key: stack_rows([part[key] for part in parts]) for key in parts[0]}

    def score_pairs(
        self, rows: Positions, patterns: Mapping[str, Csr], top_k: int = 0, *, with_totals: bool = False
    ) -> dict[str, PairScores]:
        best = self.sparse_rows(rows, top_k) if top_k else {}
        results = {}
        for key, pairs in super().score_pairs(rows, patterns).items():
            passes = self._tester.score_pairs(rows, {"cn": patterns[key]})["cn"].values > 0
            results[key] = pairs._replace(values=pairs.values * passes)
            if top_k:
                pairs.in_top_k[:] = search_sorted_keys(entry_keys(best[key]), entry_keys(patterns[key]))[1]
        return results

    def _score_passing(self, rows: Positions, top_k: int | None, overlaps: bool) -> dict[str, Csr]:
        passing = self._tester.sparse_rows(rows)["cn"]
        blocks = {}
        for key, pairs in super().score_pairs(rows, dict.fromkeys(self.score_spec.keys, passing)).items():
            blocks[key], kept = keep_scored(passing, pairs, top_k)
            if overlaps:
                blocks[f"{key}@overlap"] = blocks[key]._replace(data=pairs.overlaps[kept])
        return blocks
