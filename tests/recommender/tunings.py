"""The thresholds of the paths for users' scores, and what every path must give."""

from contextlib import ExitStack, contextmanager
from unittest import mock

from hypothesis import strategies as st

from simcore.engine import numba_user_scoring
from simcore.recommender import column_blocks
from simcore_fallback import ranking

NEVER_DENSE = 1e-3


def tunings():
    """Each as shipped, and forced both ways."""
    return st.fixed_dictionaries(
        {
            "DENSE_SHARE": st.sampled_from([0.0, numba_user_scoring.DENSE_SHARE, 1.0]),
            "DENSE_SPEED": st.sampled_from([NEVER_DENSE, column_blocks.DENSE_SPEED, 1e9]),
            "LONG_ROW": st.sampled_from([0, 1e9]),
            "USES_PER_ROW": st.sampled_from([0, 1e9]),
            "MIN_BLOCK_BYTES": st.sampled_from([20_000, 10**9]),
        }
    )


@contextmanager
def tuned(tuning):
    with ExitStack() as patches:
        for name, value in tuning.items():
            module = numba_user_scoring if name == "DENSE_SHARE" else column_blocks
            patches.enter_context(mock.patch.object(module, name, value))
        yield


def assert_strongest(reasons, terms):
    """Terms that differ only by rounding may or may not tie."""
    expected = [ranking.top_list(each, len(reasons)) for each in (terms, ranking.round_scores(terms))]
    assert reasons[reasons >= 0].tolist() in expected
