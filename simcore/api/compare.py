"""What changed between two inputs, and what is only noise."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Literal

from simcore.catalog.specs import MeasureList, select
from simcore.data.table import Table
from simcore.engines.engine import score_spec_for
from simcore.engines.time_estimates import pass_seconds
from simcore.log import log, progress
from simcore.options.read_options import ReadOptions
from simcore.options.records import Controls, Resources
from simcore.options.signatures import records_from, with_options
from simcore.ranking.model import Model
from simcore.readers.inputs import protected_paths, read_input
from simcore.report.study_tables import ComparisonTable
from simcore.runtime.atomic_writes import PathLike, claim
from simcore.sampling.alignment import aligned
from simcore.sampling.deals import Dealer
from simcore.study import drift
from simcore.study.changes import COLUMNS, DEALS, changed_objects
from simcore.study.design import Comparing, Dealing
from simcore.study.findings import ranked_with_clusters, with_ranking
from simcore.study.folder import write_csv
from simcore.study.trials import ranking_row


@with_options(Dealing, Comparing, Controls, Resources, ReadOptions)
def compare(
    a: Any,
    b: Any,
    measures: MeasureList = "all",
    *,
    changes: PathLike | Literal[True] | None = None,
    force: bool = False,
    **options: Any,
) -> ComparisonTable:
    """Find what changed between two inputs, such as two months or two sites, and what is only noise.

    Args:
        a: The first input.
        b: The second. Users and objects are matched by id, and users may be in both.
        measures: Names with commas between; one of your own is written FILE.py:FUNCTION.
        changes: A CSV file for the objects whose neighbors changed by more than noise. In Python, True writes none.
        force: Replace that file if it exists.

    Returns:
        A row for each measure, by falling `rho`. `mu`, `sigma`, `rho` and `recurrence` each have a twin such as
        `rho_noise`, for the same users dealt out at random. The table's `changes` holds the changed objects.

    Example:
        simcore compare january.csv february.csv --measures=cn,jac,md --changes=changes.csv
        >>> found = simcore.compare("data/imports.csv", "data/imports.csv", "jac", changes=True)
        >>> len(found.changes)
        0
    """
    selection = select(measures)
    dealing, comparing, controls, resources = records_from(options, Dealing, Comparing, Controls, Resources)
    with ExitStack() as stack:
        target = None
        if not isinstance(changes, bool | None):
            target = stack.enter_context(claim(changes, force=force, inputs=protected_paths(locals())))
        samples = aligned(read_input(a, options), read_input(b, options))
        score_spec = score_spec_for(samples, selection, controls)
        deals = drift.usual_deals(samples) if dealing.deals is None else dealing.deals
        total = 1 + deals + bool(changes) * (DEALS + 1) / 4 + comparing.ranking * len(score_spec.specs)
        seconds = total * sum(pass_seconds(each, len(score_spec.specs), resources) for each in samples) / 2
        cheaper = "Use fewer --measures, or --deals=0."
        advance = stack.enter_context(progress("Comparing", total, seconds=seconds, cheaper=cheaper))
        dealer = Dealer(samples, comparing.seed, resources) if deals or changes else None
        if dealer and deals:
            rows = drift.rows_with_noise(samples, dealer, deals, score_spec, comparing.objects, resources, advance)
        else:
            rows = drift.similarity_rows(samples, score_spec, comparing.objects, resources)
        for place, spec in enumerate(score_spec.specs if comparing.ranking else ()):
            rows[place] = with_ranking(rows[place], ranking_row(samples, Model(spec, controls), comparing, resources))
            advance(1)
        changed = None
        if dealer and changes:
            named = [] if selection.implied else [spec for spec in score_spec.specs if spec.name != "pa"]
            shown = replace(score_spec, specs=(*named, *select("llr").specs)[:1])
            found = changed_objects(samples, dealer, shown, resources, lambda done: advance(done / 4))
            changed = Table(found, ids={"object": samples[0].objects}, columns=COLUMNS)
            if target:
                write_csv(changed, target.draft, COLUMNS)
                target.publish()
    log.info("Compared %s of %s objects.", f"{rows[0]['compared_objects']:,}", f"{len(samples[0].objects):,}")
    return ComparisonTable(ranked_with_clusters(rows, score_spec.shifted), changed)
