"""The accuracy of recommendations, on held-out links."""

from collections.abc import Iterable
from typing import Any, Literal

from simcore.catalog.specs import MeasureList, select
from simcore.data.averages import Row, averaged, falling
from simcore.data.network import Network
from simcore.engines.engine import score_spec_for
from simcore.errors import InputError
from simcore.log import log, progress
from simcore.options.checks import check_number, check_whole, check_word
from simcore.options.read_options import ReadOptions
from simcore.options.records import Controls, Resources
from simcore.options.signatures import records_from, with_options
from simcore.ranking.accuracy import METRICS, HoldoutEvaluator
from simcore.ranking.model import Model, Neighborhood
from simcore.ranking.popularity import PopularityRanker
from simcore.readers.inputs import read_input
from simcore.sampling import holdouts
from simcore.sampling.alignment import onto
from simcore.sampling.splits import Splitter, Stream

BASELINE = "popularity"


@with_options(Neighborhood, Controls, Resources, ReadOptions)
def evaluate(
    input: Any,
    measures: MeasureList = "all",
    *,
    length: int = 50,
    repeats: int = 5,
    seed: int = 0,
    test_share: float = 0.1,
    split: Literal["random", "time"] = "random",
    test: Any = None,
    **options: Any,
) -> list[Row]:
    """Measure how well each measure's recommendations find held-out links, beside a popularity baseline.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        measures: Names with commas between; one of your own is written FILE.py:FUNCTION.
        length: The length of a list.
        repeats: How many random splits to average over.
        seed: The seed of the splits.
        test_share: The share of the links to hold out.
        split: time holds out the latest links.
        test: Hold out the links of this file, and train on INPUT.

    Example:
        simcore evaluate ratings.csv --measures=cn,sal,md --min-rating=3 --length=20
    """
    selection = select(measures)
    kept, controls, resources = records_from(options, Neighborhood, Controls, Resources)
    check_whole("--length", length)
    check_whole("--repeats", repeats)
    check_whole("--seed", seed, 0)
    check_number("--test-share", test_share, 1e-6, 0.99)
    check_word("--split", split, ("random", "time"))
    if test is not None and split == "time":
        raise InputError("--test already says which links to hold out. Leave out --split.")
    network = read_input(input, options)
    models = [Model(spec, controls, kept) for spec in score_spec_for([network], selection, controls).specs]
    splits: Iterable[holdouts.Parts]
    if test is not None:
        # Degrees in the test file say nothing of who belongs in the network.
        test_network = read_input(test, options | {"min_user_degree": 0, "min_object_degree": 0})
        test_network = _among_those_kept(test_network, network, options)
        splits, repeats = [holdouts.as_given(network, test_network)], 1
    elif split == "time":
        splits, repeats = [holdouts.by_time(network, test_share)], 1
    else:
        splitter = Splitter(network, seed, resources)
        splits = (holdouts.at_random(network, splitter, test_share, each, Stream.TEST) for each in range(repeats))
    found: list[list[Row]] = [[] for _ in range(len(models) + 1)]
    with progress("Evaluating", repeats * len(models)) as advance:
        for repeat, (training, held_out) in enumerate(splits):
            evaluator = HoldoutEvaluator(training, held_out, int(length), resources)
            if not repeat:
                unknown = int(((held_out.user_degrees > 0) & (training.user_degrees == 0)).sum())
                log.info(
                    f"Held out {held_out.link_count:,} links of {len(evaluator.histories):,} users. "
                    f"{unknown:,} of those have no training link: they get no list, and count."
                )
            for rows, model in zip(found, models, strict=False):
                rows.append(evaluator.of_model(model, seed))
                advance(1)
            found[-1].append(evaluator.figures(PopularityRanker(training.object_degrees)))
    keys = [*(model.spec.key for model in models), BASELINE]
    table = [
        {"measure": key} | averaged(rows, METRICS) | {"repeats": repeats} for key, rows in zip(keys, found, strict=True)
    ]
    return sorted(table, key=falling("precision"))


def _among_those_kept(test: Network, training: Network, options: dict[str, Any]) -> Network:
    """Users and objects that a minimum degree keeps out of training do not come back through the test file."""
    of_users, of_objects = options.get("min_user_degree"), options.get("min_object_degree")
    if training.one_mode:
        of_users = of_objects = of_users or of_objects
    kept = onto(test, (training if of_users else test).users, (training if of_objects else test).objects)
    if lost := test.link_count - kept.link_count:
        log.warning(f"Left out {lost:,} test links of users or objects that are below the minimum degrees.")
    return kept
