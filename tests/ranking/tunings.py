"""The thresholds of the paths for users' scores, and what every path must give."""

from unittest import mock

from hypothesis import strategies as st

from simcore.engines import products
from simcore_fallback import ranking


def tunings():
    """Each as shipped, and forced both ways."""
    return st.builds(
        products.Tuning,
        sweep_share=st.sampled_from([0, products.TUNING.sweep_share, 1]),
        dense_speed=st.sampled_from([0, products.TUNING.dense_speed, 1e9]),
        narrow_width=st.sampled_from([0, 2**16]),
        long_row=st.sampled_from([0, 1e9]),
        uses_per_row=st.sampled_from([0, 1e9]),
        least_room=st.sampled_from([20_000, 10**9]),
    )


def tuned(tuning):
    return mock.patch.object(products, "TUNING", tuning)


def assert_strongest(reasons, terms):
    """Terms that differ only by rounding may or may not tie."""
    expected = [ranking.top_list(each, len(reasons)) for each in (terms, ranking.rounded(terms))]
    assert reasons[reasons >= 0].tolist() in expected
