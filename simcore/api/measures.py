"""The catalogue as rows."""

from simcore.catalog.measures import CATALOGUE, FIFTEEN
from simcore.catalog.specs import parse_spec
from simcore.data.table import Table


def measures() -> Table:
    """List the measures, with their formulas.

    Returns:
        A `Table` with a row for each measure: `measure` (what to type), `name`, `formula`, `in_all` (whether "all"
        includes it), `needs_ratings`, `symmetric` (with the parameters shown) and `aliases`.

    Example:
        simcore measures

        >>> symmetric = [row["measure"] for row in simcore.measures() if row["symmetric"]]
    """
    return Table(
        {
            "measure": parse_spec(name).key,
            "name": measure.title,
            "formula": measure.text,
            "in_all": measure in FIFTEEN,
            "needs_ratings": parse_spec(name).needs_ratings,
            "symmetric": parse_spec(name).symmetric,
            "aliases": list(measure.aliases),
        }
        for name, measure in CATALOGUE.items()
    )
