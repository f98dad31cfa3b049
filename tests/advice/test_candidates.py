"""What the search of `advise` may change."""

import pytest

from simcore.advice.candidates import make_search_space
from simcore.catalog.measures import CATALOGUE
from simcore.catalog.specs import parse_spec

PARAMETERS = [(name, each) for name in ("ease", "diffusion") for each in CATALOGUE[name].parameters]


@pytest.mark.parametrize("step", [0, 1])
@pytest.mark.parametrize(("name", "parameter"), PARAMETERS)
def test_a_parameter_that_was_set_is_not_tuned_even_at_its_default(name, parameter, step):
    value = parameter.default + step
    space = make_search_space(parse_spec(f"{name}:{parameter.name}={value}"), 20_000)
    assert parameter.name not in space.grid | space.size_grid
    assert all(start.settings[parameter.name] == value for start in space.starts)
    free = make_search_space(parse_spec(name), 20_000)
    assert parameter.name in free.grid | free.size_grid
