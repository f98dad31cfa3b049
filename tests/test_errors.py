import pickle

import numpy as np
import pytest

import simcore
from simcore.cli.main import run
from simcore.errors import InputError, short_repr


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("--top-k is 0. Lower --top-k.", "top_k is 0. Lower top_k."),
        ("Give --header=false, --format=baskets or --top-k=K.", "Give header=False, format='baskets' or top_k=K."),
        ("Pass --force (or --min-score=0.5).", "Pass force=True (or min_score=0.5)."),
        ("A user's id ' --top-k ' isn't in --users.", "A user's id ' --top-k ' isn't in `users`."),
        *(
            (same, same)
            for same in (
                "There is no a--top-k.csv, /x/--force or my --old.csv here.",
                'The id "it\'s --top-k" is unknown.',
                "Run `simcore compute a b --top-k=5` first.",
                "Run this: simcore compute a b --top-k=5",
            )
        ),
    ],
)
def test_flags_read_as_keywords(written, read):
    error = pickle.loads(pickle.dumps(InputError(written)))
    assert (error.message, str(error)) == (written, read)


def test_each_side_gets_its_own_spelling(capsys, tmp_path):
    with pytest.raises(InputError, match=r"^top_k is 0"):
        simcore.similarity(np.eye(2), top_k=0)
    assert run(["compute", "data/imports.csv", str(tmp_path / "out.h5"), "--top-k=0"]) == 2
    assert "--top-k is 0" in capsys.readouterr().err


@pytest.mark.parametrize(
    "value", ["x" * 10**6, list(range(10**6)), np.eye(30), {"a" * 500: ["b" * 500] * 9}], ids=range(4)
)
def test_values_are_shortened(value):
    assert len(short_repr(value)) <= 80
    assert "\n" not in short_repr(value)
    message = str(InputError(f"It is {value!r}. Give less."))
    assert len(message) <= 2000
    assert message.endswith("Give less.")
