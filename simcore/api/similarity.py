"""Similarity matrices in memory."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureList, select
from simcore.matrices.job import Output, job_for
from simcore.matrices.scipy_matrices import matrices_of
from simcore.matrices.trust_job import fitted
from simcore.options.read_options import ReadOptions
from simcore.options.records import Controls, Resources
from simcore.options.signatures import records_from, with_options
from simcore.readers.inputs import read_input

if TYPE_CHECKING:
    from scipy.sparse import csr_array

OneMeasure = str | Callable[..., float]
SeveralMeasures = Literal["all"] | list[Any] | tuple[Any, ...] | Mapping[str, Any]


@overload
def similarity(input: Any, measure: SeveralMeasures, **options: Any) -> dict[str, Any]: ...
@overload
def similarity(
    input: Any, measure: OneMeasure = ..., *, layout: Literal["sparse"] = ..., **options: Any
) -> "csr_array": ...
@overload
def similarity(
    input: Any, measure: OneMeasure = ..., *, layout: Literal["dense"], **options: Any
) -> NDArray[np.floating[Any]]: ...
@overload
def similarity(input: Any, measure: MeasureList = ..., **options: Any) -> Any: ...
@with_options(Output, Controls, Resources, ReadOptions)
def similarity(input: Any, measure: MeasureList = "jac", **options: Any) -> Any:
    """Compute how similar the objects are, as a SciPy or NumPy matrix.

    Args:
        input: A network, a users x objects matrix, or anything else that `simcore.read` takes.
        measure: A measure's name, your own function of c, k_a and k_b, or a list of these.

    Returns:
        A `scipy.sparse.csr_array`, objects x objects, or a NumPy array with `layout="dense"`. With `rows`, it has
        just those rows, in the order given. For several measures, or "all", a dict of such matrices, made in one pass.

    Example:
        >>> network = simcore.read("data/imports.csv")
        >>> matrix = simcore.similarity(network, "sal", top_k=10)  # row i is network.objects[i]
        >>> matrices = simcore.similarity(network, ["jac", "md"], top_k=10)
    """
    selection = select(measure)
    output, controls, resources = records_from(options, Output, Controls, Resources)
    job = fitted(job_for(read_input(input, options), selection, controls, output), output, resources)
    matrices = matrices_of(job, output, resources)
    several = len(selection.specs) > 1 or not (isinstance(measure, str) or callable(measure))
    return matrices if several else matrices[job.score_spec.keys[0]]
