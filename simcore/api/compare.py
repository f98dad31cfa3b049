"""Stability between two samples that the user brings."""

from typing import Any

from simcore.catalog.specs import MeasureList, select
from simcore.data.averages import Row
from simcore.engines.engine import score_spec_for
from simcore.log import log, progress
from simcore.options.read_options import ReadOptions
from simcore.options.records import Controls, Resources
from simcore.options.signatures import records_from, with_options
from simcore.ranking.model import Model
from simcore.readers.inputs import read_input
from simcore.sampling.alignment import aligned
from simcore.study.design import Comparing
from simcore.study.findings import ranked_with_clusters, with_ranking
from simcore.study.trials import ranking_row, similarity_rows


@with_options(Comparing, Controls, Resources, ReadOptions)
def compare(a: Any, b: Any, measures: MeasureList = "all", **options: Any) -> list[Row]:
    """Measure how well the similarities agree between two inputs, such as two months or two sites.

    Args:
        a: The first sample.
        b: The second. Users and objects are matched by id.
        measures: Names with commas between; one of your own is written FILE.py:FUNCTION.

    Example:
        simcore compare january.csv february.csv --measures=cn,jac,md
    """
    selection = select(measures)
    comparing, controls, resources = records_from(options, Comparing, Controls, Resources)
    samples = aligned(read_input(a, options), read_input(b, options))
    score_spec = score_spec_for(samples, selection, controls)
    rows = similarity_rows(samples, score_spec, comparing.objects, resources)
    log.info("Compared %s of %s objects.", f"{rows[0]['compared_objects']:,}", f"{len(samples[0].objects):,}")
    if comparing.ranking:
        with progress("Ranking", len(rows)) as advance:
            for place, spec in enumerate(score_spec.specs):
                rows[place] = with_ranking(
                    rows[place], ranking_row(samples, Model(spec, controls), comparing, resources)
                )
                advance(1)
    return ranked_with_clusters(rows, score_spec.shifted)
