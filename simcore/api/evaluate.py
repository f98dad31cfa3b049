"""The accuracy of recommendations, on held-out links."""

from typing import Any

from simcore.catalog.specs import MeasureList, select
from simcore.data.table import Table
from simcore.engines.engine import score_spec_for
from simcore.errors import InputError
from simcore.options.checks import check_whole
from simcore.options.read_options import ReadOptions
from simcore.options.records import Controls, Resources
from simcore.options.signatures import records_from, with_options
from simcore.ranking.accuracy import refuse_baseline_names
from simcore.ranking.evaluation import accuracy_rows
from simcore.ranking.model import Model, Neighborhood
from simcore.readers.link_filters import filter_network
from simcore.sampling.holdouts import HoldoutOptions, read_holdouts


@with_options(HoldoutOptions, Neighborhood, Controls, Resources, ReadOptions)
def evaluate(
    input: Any,
    measures: MeasureList = "all",
    *,
    length: int = 50,
    repeats: int = 5,
    sample_users: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Table:
    """Measure how well each measure's recommendations find held-out links, beside a popularity baseline.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        measures: Names with commas between; one of your own is written FILE.py:FUNCTION.
        length: The length of a list.
        repeats: How many random splits to average over.
        sample_users: Score only this many users, drawn by the seed; by default, all with a held-out link.
        seed: The seed of the splits.

    Returns:
        A row for each measure and baseline, the most precise first, with `precision`, `recall`, `user_recall`,
        `ndcg`, `ranking_score`, `coverage`, `diversity`, `popularity` and, for a one-mode network, `auc`.
        `ndcg_difference` is a row's NDCG less that of the first row, and `ndcg_difference_error` its standard
        error; `precision` and `user_recall` have the same two.

    Example:
        simcore evaluate ratings.csv --measures=cn,sal,md --min-rating=3 --length=20

        >>> rows = simcore.evaluate("data/imports.csv", "sal,md", length=10, repeats=2)
    """
    selection = select(measures)
    refuse_baseline_names(selection)
    held, kept, controls, resources = records_from(options, HoldoutOptions, Neighborhood, Controls, Resources)
    check_whole("--length", length)
    check_whole("--repeats", repeats)
    if sample_users is not None:
        check_whole("--sample-users", sample_users, 2)
    check_whole("--seed", seed, 0)
    if held.test is not None and held.split == "time":
        raise InputError("--test already says which links to hold out. Leave out --split.")
    holdouts = read_holdouts(input, options, held)
    network = filter_network(holdouts.network, holdouts.filters)
    models = [Model(spec, controls, kept) for spec in score_spec_for([network], selection, controls).specs]
    repeats = repeats if held.is_random else 1
    return Table(accuracy_rows(holdouts, network, repeats, models, int(length), sample_users, seed, resources))
