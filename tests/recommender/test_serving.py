"""`Result.recommend` against the definition, and against `simcore.recommend`."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simcore
from simcore import InputError, Result
from simcore.store.in_memory import MemoryStore, collect_strips
from simcore_fallback.ranking import round_scores
from tests.store.files import header_of, scores, strips_of, write

IDS = ["1", "2", "30", "1984", "x,y"]
NAMES = ["1984", "Twin", "Twin", "Blur", "Up"]
MD = np.float32([[0, 0.5, 0.25, 0, 0], [1, 0, 0, 0, 2], [0, 0, 0, 4, 0], [0, 8, 0, 0, 0], [0, 0, 1, 0, 0]])


def in_memory(matrices, **options):
    header = header_of(matrices, **options)
    return Result(MemoryStore(header, collect_strips(header, strips_of(header, matrices, 100))))


def by_definition(matrix, degrees, weights, barred, only, length, fill, power):
    terms = {a: weights[a] * (np.sign(matrix[a]) * np.abs(matrix[a], dtype=float) ** power) for a in sorted(weights)}
    sums = round_scores(sum(terms.values(), np.zeros(len(matrix))))
    allowed = [b for b in range(len(matrix)) if only[b] and b not in barred]
    scored = sorted((b for b in allowed if sums[b] > 0), key=lambda b: -sums[b])
    popular = sorted((b for b in allowed if fill and degrees[b] and b not in scored), key=lambda b: -degrees[b])
    rows = []
    for rank, b in enumerate([*scored, *popular][:length], 1):
        because = sorted((a for a in terms if b in scored and terms[a][b] > 0), key=lambda a: -terms[a][b])[:2]
        row = {"rank": rank, "object": str(b), "score": float(f"{max(sums[b], 0):.10g}")}
        rows.append(row | ({"filled": b not in scored} if fill else {}) | {"because": list(map(str, because))})
    return rows


@given(
    size=st.sampled_from([1, 2, 9, 40, 130]),
    seed=st.integers(0, 999),
    density=st.sampled_from([0.03, 0.3, 1]),
    dtype=st.sampled_from([np.float32, np.float64]),
    dense=st.sampled_from([[], [], ["pc"]]),
    power=st.sampled_from([1, 1, 0.5]),
)
def test_every_path_gives_the_list_of_the_definition(tmp_path_factory, size, seed, density, dtype, dense, power):
    random = np.random.default_rng(seed)
    matrix = (scores(size, density, seed) - scores(size, density / 3, seed + 1)).round(1).astype(dtype)  # many ties
    options = {"degrees": random.integers(0, 4, size), "dense": dense}
    held = in_memory({"pc": matrix}, **options)
    with Result(write(tmp_path_factory.mktemp("drawn") / "a.h5", {"pc": matrix}, **options)) as file:
        for _ in range(6):
            had, exclude = (random.integers(0, size, random.choice([0, 1, 5, 3 * size])).tolist() for _ in range(2))
            weighted, masked, include_seen, fill = (random.random(4) < 0.5).tolist()
            weights = {a: random.choice([-1, 0, 0.3, 1, 5]) if weighted else 1.0 for a in had}
            only, length = random.random(size) < (0.6 if masked else 1), int(random.choice([1, 3, 20, 10**12]))
            barred = {*exclude, *([] if include_seen else had)}
            expected = by_definition(matrix, options["degrees"], weights, barred, only, length, fill, power)
            request = {"length": length, "exclude": exclude, "include_seen": include_seen, "fill": fill, "power": power}
            request |= {"only": (only if seed % 2 else np.flatnonzero(only)) if masked else None, "reasons": 2}
            for result, engine in ((held, "numba"), (held, "numpy"), (file, "numba")):
                assert result.recommend(weights if weighted else had, engine=engine, **request) == expected


@pytest.fixture
def result():
    return in_memory({"jac": MD.T, "md": MD}, ids=IDS, names=NAMES)


def listed(rows):
    return [row["object"] for row in rows]


@pytest.mark.parametrize(
    "history",
    [
        ["1", "30"],
        [30, 1, 1],
        (" 1", "30"),
        "1,30",
        np.array([1, 30]),
        pd.Series([1.0, 30.0]),
        {1: 1, "30": 1},
        {1, 30},
    ],
    ids=repr,
)
def test_a_history_as_people_hold_it(result, history):
    answer = result.recommend(history)
    assert (answer, answer.unknown) == (
        [
            {"rank": 1, "object": "1984", "name": "Blur", "score": 4},
            {"rank": 2, "object": "2", "name": "Twin", "score": 0.5},
        ],
        [],
    )


def test_ids_come_before_names_and_no_text_fails_a_request(result):
    assert listed(result.recommend("1984")) == listed(result.recommend("Blur")) == ["2"]
    assert listed(result.recommend("1984", by="name")) == ["2", "30"]
    assert listed(result.recommend("x,y")) == ["30"]
    answer = result.recommend(["Twin", 77, "1", None], exclude=["gone"], only=["2", "new"])
    assert (listed(answer), answer.unknown) == (["2"], ["Twin", 77, None])
    assert result.recommend({"Blur": 2}, by="id").unknown == ["Blur"]


def test_a_row_that_was_not_computed_is_reported_and_still_seen():
    answer = in_memory({"md": MD}, ids=IDS, computed=[1, 0, 1, 1, 1]).recommend({"1": 2, "2": 3})
    assert (answer, answer.unknown) == ([{"rank": 1, "object": "30", "score": 0.5}], ["2"])


@pytest.mark.parametrize("kind", [np.array, list, pd.Series, lambda marks: pd.Series(marks, IDS).iloc[[1, 0, 3, 2, 4]]])
def test_masks(result, kind):
    mask = kind([False, True, False, True, False])
    assert listed(result.recommend(["1"], only=mask)) == ["2"]
    assert listed(result.recommend(["1"], exclude=mask)) == ["30"]
    assert result.recommend(["1"], only=[], fill=True).to_pandas().columns[-1] == "filled"


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"only": np.ones(4, bool)}, "each of the 5 objects"),
        ({"only": np.array([0, 1, 1, 0, 1])}, "as booleans"),
        ({"history": {"1": float("nan")}}, "weight of '1'"),
        ({"history": {"1": "5"}}, "weight of '1'"),
        ({"history": pd.Series({1: 2, 30: 1})}, "to_dict"),
        ({"history": pd.Series([1, 1, 30], name="film").iloc[1:]}, "to_dict"),
        ({"history": None}, "history is None"),
        ({"length": 0}, "length is 0"),
        ({"reasons": -1}, "reasons is -1"),
        ({"power": 0}, "power is 0"),
        ({"by": "title"}, "by is 'title'"),
        ({"engine": "rust"}, "engine is"),
        ({"measure": "sal"}, "no measure 'sal'"),
    ],
)
def test_bad_requests(result, request_, message):
    with pytest.raises(InputError, match=message):
        result.recommend(**{"history": ["1"]} | request_)
    assert listed(result.recommend(["1"])) == ["2", "30"]


def test_threads_and_processes_share_a_result():
    result, random = in_memory({"md": scores(300, 0.2)}), np.random.default_rng(0)
    requests = [(random.integers(0, 300, 20).tolist(), random.random(300) < 0.7) for _ in range(400)]

    def answer(request):
        return result.recommend(request[0], only=request[1]), result.neighbors(request[0][0])

    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(answer, requests))
    result = pickle.loads(pickle.dumps(result))
    assert answers == list(map(answer, requests))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"power": 0.5},
        {"fill": True, "exclude": ["sys", "gone"], "include_seen": True},
        {"fill": True, "only": np.arange(165) % 3 == 0, "power": 0.3},
    ],
)
def test_the_command_gives_the_same_lists(options):
    result = simcore.compute("data/imports.csv", measures="md", top_k=8)
    for history in (["json", "os", "re"], ["socket"], {"ssl": 0.1, "os": -1, "re": 7, "sys": 0}):
        rows = simcore.recommend(result, history=history, length=15, reasons=2, **options)
        expected = [{key: value for key, value in row.items() if key != "user"} for row in rows]
        assert result.recommend(history, length=15, reasons=2, **options) == expected


def test_scores_have_ten_digits_at_any_size():
    values = np.zeros((600, 600))
    values[0, 1:] = 10 ** np.random.default_rng(0).uniform(-16, 12, 599)
    values[0, 1:6] = 1e9, 0.1, 0.99999999996, 1 + 2**-10, 1 + 3 * 2**-10  # the last two end in a half
    result = in_memory({"md": values})
    for column, score in enumerate(round_scores(values[0, 1:]), 1):
        assert result.recommend([0], only=[column])[0]["score"] == float(f"{score:.10g}")
