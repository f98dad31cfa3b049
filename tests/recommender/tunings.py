"""The thresholds of the paths for users' scores, and what every path must give."""

from unittest import mock

from hypothesis import strategies as st

from simcore.engine import user_scoring
from simcore_fallback import ranking


def tunings():
    """Each as shipped, and forced both ways."""
    return st.builds(
        user_scoring.ScoringTuning,
        sweep_share=st.sampled_from([0, user_scoring.SCORING_TUNING.sweep_share, 1]),
        dense_speed=st.sampled_from([0, user_scoring.SCORING_TUNING.dense_speed, 1e9]),
        narrow_width=st.sampled_from([0, 2**16]),
        long_row=st.sampled_from([0, 1e9]),
        uses_per_row=st.sampled_from([0, 1e9]),
        least_room=st.sampled_from([20_000, 10**9]),
    )


def tuned(tuning):
    return mock.patch.object(user_scoring, "SCORING_TUNING", tuning)


def assert_strongest(reasons, terms):
    """Terms that differ only by rounding may or may not tie."""
    expected = [ranking.top_list(each, len(reasons)) for each in (terms, ranking.round_scores(terms))]
    assert reasons[reasons >= 0].tolist() in expected
