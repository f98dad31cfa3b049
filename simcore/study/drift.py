"""The agreement of two inputs, beside what noise alone would leave of it."""

from collections.abc import Callable, Sequence
from statistics import median

import numpy as np

from simcore.data.averages import averaged
from simcore.data.network import Network
from simcore.data.table import Row
from simcore.engines.agreement import Agreement
from simcore.engines.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.sampling.deals import Dealer
from simcore.study.bands import Bands
from simcore.study.neighbor_lists import ListMaker
from simcore.study.recurrence import share_of, tallies

Samples = tuple[Network, Network]
_FIGURES = ("mu", "sigma", "rho", "recurrence")
_UPDATES_IN_ALL, _MOST_DEALS = 4e7, 10
_UPDATES_PER_LINK = 50
_LEAST_SHORTFALL, _SPREADS = 0.1, 4


def similarity_rows(samples: Samples, score_spec: ScoreSpec, rule: str, resources: Resources) -> list[Row]:
    agreement = Agreement(samples, score_spec, rule, resources)
    compared = {"compared_objects": int(agreement.compared.sum())}
    return [{"measure": key} | figures._asdict() | compared for key, figures in agreement.figures()[0].items()]


def usual_deals(samples: Samples) -> int:
    """Each costs as much as the comparison itself. Large inputs vary little from one to the next."""
    work = sum(int((each.user_degrees * (each.user_degrees + _UPDATES_PER_LINK)).sum()) for each in samples)
    return int(np.clip(_UPDATES_IN_ALL // max(work, 1), 1, _MOST_DEALS))


def rows_with_noise(
    samples: Samples,
    dealer: Dealer,
    deals: int,
    score_spec: ScoreSpec,
    rule: str,
    resources: Resources,
    advance: Callable[[float], object] = lambda done: None,
) -> list[Row]:
    bands, maker = Bands.of(dealer.pooled), ListMaker(score_spec, resources)
    objects = bands.sample(dealer.splitter, 0)

    def rows_of(pair: Samples) -> list[Row]:
        rows = similarity_rows(pair, score_spec, rule, resources)
        found = tallies(pair, score_spec.keys, bands, objects, maker, by_overlap=False)
        advance(1)
        return [row | {"recurrence": share_of(found[row["measure"]])} for row in rows]

    rows, dealt = rows_of(samples), [rows_of(dealer.deal(number)) for number in range(deals)]
    for place, row in enumerate(rows):
        noises = [{f"{name}_noise": each[place][name] for name in _FIGURES} for each in dealt]
        row |= averaged(noises, noises[0])
    return rows


def agreement_kept(rows: Sequence[Row]) -> tuple[float | None, bool]:
    """The median measure's ρ as a share of its ρ under noise, and whether that is clearly less than all of it."""
    rows = [row for row in rows if row["rho"] is not None and (row["rho_noise"] or 0) > 0]
    if not rows:
        return None, False
    kept = median(row["rho"] / row["rho_noise"] for row in rows)
    spread = median((row["rho_noise_sd"] or 0) / row["rho_noise"] for row in rows)
    return kept, 1 - kept > max(_LEAST_SHORTFALL, _SPREADS * spread)
