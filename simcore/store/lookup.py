"""From what a user typed to a measure or a figure of a result."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from simcore.catalog.figures import FIGURES
from simcore.errors import InputError, suggestion


def find_measure(path: str, typed: str, measures: Sequence[str]) -> str:
    """The stored key that a typed name means."""
    if typed in measures:
        return typed
    from simcore.catalog.specs import canonical_key

    held = f"It holds {', '.join(measures)}."
    try:
        key = canonical_key(typed)
    except InputError as error:
        if ":" in typed:  # the fault may lie in a parameter
            raise InputError(f"{error.message} {path} holds {', '.join(measures)}.") from None
        key = typed
    if key in measures:
        return key
    name = key.partition(":")[0]
    settings = [] if ":" in typed else [stored for stored in measures if stored.partition(":")[0] == name]
    if len(settings) > 1:
        raise InputError(f"{path} holds several settings of {name}: {', '.join(settings)}. Name one in full.")
    if not settings:
        raise InputError(f"{path} has no measure {typed!r}. {held}{suggestion(typed, measures)}")
    return settings[0]


def no_figure(path: str, key: str, figure: str, held: Sequence[str], provenance: Mapping[str, Any]) -> InputError:
    """Says why a figure is not stored, and how to get it."""
    if figure not in FIGURES:
        remedy = f"The figures are {', '.join(FIGURES)}.{suggestion(figure, FIGURES)}"
    elif reason := json.loads(provenance.get("trust", "{}")).get(key, {}).get("missing"):
        remedy = f"It is missing: {reason.removesuffix('.')}."
    elif "resample_share" in held:
        remedy = (
            "An earlier simcore wrote it, and what that called confidence is no probability: "
            f"it is read as {key}@resample_share. Compute again with --top-k and --trust."
        )
    else:
        remedy = "Compute it with --top-k and --trust."
    return InputError(f"{path} holds no {figure} for {key}. {remedy}")
