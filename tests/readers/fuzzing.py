"""Damaged files, each opened in a process of its own: the answer must be right, or the file refused.

Every process is forked from one that has imported everything, and has a cap on its memory and its CPU time.
"""

import contextlib
import io
import logging
import os
import random
import re
import signal
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import scipy.io
import scipy.sparse

import simcore
from simcore.cli.main import BAD_INPUT, DONE, run

MEMORY, SECONDS = 2 * 10**9, 10
Links = dict[tuple[str, str], float]
Case = tuple[bytes, Callable[[Path], bool]]
"""A damaged file, and what opens it and says whether the answer is right."""

_WORDS = b"0 1 -1 7 99 2147483648 99999999999999999999 1e400 1e-400 nan 1.5D+02 0,5 0x1 symmetric skew-symmetric array"
_WORDS += b" pattern complex integer \0 % \n \r \xff"
_NUMBERS = (0, 1, -1, 7, 10**8, 2**31 - 1, 2**31, 2**40, -(2**31))


def trials(counts: dict[str, int], seed: int) -> tuple[dict[str, Counter[str]], list[str]]:
    """Return how many files of each kind had each outcome, and a line for each fault. Call it in a fresh process."""
    logging.getLogger("simcore").addHandler(logging.NullHandler())
    outcomes: dict[str, Counter[str]] = {kind: Counter() for kind in counts}
    faults = []
    with tempfile.TemporaryDirectory() as folder:
        for kind, count in counts.items():
            draw_case, path = KINDS[kind](Path(folder)), Path(folder, "damaged")
            for number in range(count):
                data, is_right = draw_case(random.Random(f"{seed} {kind} {number}"))
                path.write_bytes(data)
                outcome = capped(partial(is_right, path))
                outcomes[kind][outcome if outcome in OUTCOMES else "fault"] += 1
                if outcome not in OUTCOMES:
                    faults.append(f"{kind}, seed {seed}, file {number}: {outcome}")
    return outcomes, faults


def capped(is_right: Callable[[], object]) -> str:
    """Return "right", "refused", or what went wrong. It runs on Linux only."""
    import resource

    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (held + MEMORY, held + MEMORY))
            resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS + 1))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.alarm(12 * SECONDS)  # a deadlock uses no CPU time
            os.write(writing, b"right" if is_right() else b"a wrong answer")
        except simcore.InputError:
            os.write(writing, b"refused")
        except BaseException as error:
            os.write(writing, repr(error)[:300].encode())
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        said, status = pipe.read(), os.waitpid(child, 0)[1]
    return signal.Signals(os.WTERMSIG(status)).name if os.WIFSIGNALED(status) else said


def _damage(data: bytes, draw: random.Random) -> bytes:
    """Return the data with flipped bits, a zeroed block, or a lost end."""
    changed, place, way = bytearray(data), draw.randrange(len(data)), draw.random()
    if way < 0.1:
        return data[:place]
    if way < 0.4:
        block = slice(place, place + draw.choice((4, 16, 64, 512, 4096)))
        changed[block] = bytes(len(changed[block]))
    else:
        for _ in range(draw.choice((1, 1, 3))):
            changed[draw.randrange(len(data))] ^= 1 << draw.randrange(8)
    return bytes(changed)


def _replace_word(data: bytes, word: bytes, draw: random.Random) -> bytes:
    """Return the data with one match of `word` replaced, or added to."""
    found, other = draw.choice(list(re.finditer(word, data))), draw.choice(_WORDS.split(b" "))
    return data[: found.start()] + draw.choice((b"", found[0], found[0] + b" ")) + other + data[found.end() :]


def _read_links(path: Path) -> Links:
    network = simcore.read(path)
    ratings = [1.0] * network.link_count if network.ratings is None else network.ratings.tolist()
    ends = zip(network.link_users(), network.link_objects, strict=True)
    return dict(zip(((network.users[user], network.objects[item]) for user, item in ends), ratings, strict=True))


def _sum_entries(entries: Any) -> Links:
    totals: Counter[tuple[str, str]] = Counter()
    for row, column, value in entries:
        totals[str(row), str(column)] += value
    return {pair: total for pair, total in totals.items() if total}


def _small_matrix() -> Any:
    draw = np.random.default_rng(0)
    return draw.integers(1, 10, (6, 6)) * (draw.random((6, 6)) < 0.5) / 2


def _save_to_bytes(save: Callable[..., object], *arguments: Any, **options: Any) -> bytes:
    save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def _prepare_matrix_market(folder: Path) -> Callable[[random.Random], Case]:
    dense, sparse = _small_matrix(), scipy.sparse.coo_array
    files = [_save_to_bytes(scipy.io.mmwrite, sparse(2 * dense), field=field) for field in ("integer", "pattern")]
    for matrix, symmetry in ((dense, "general"), (dense + dense.T, "symmetric"), (dense - dense.T, "skew-symmetric")):
        files += [_save_to_bytes(scipy.io.mmwrite, form(matrix), symmetry=symmetry) for form in (np.array, sparse)]
    (folder / "whole").write_bytes(files[0])
    _read_links(folder / "whole")

    def case(draw: random.Random) -> Case:
        data = draw.choice(files)
        data = _damage(data, draw) if draw.random() < 0.4 else _replace_word(data, rb"(?<=\s)\S+", draw)
        if not data.lower().startswith(b"%%matrixmarket"):  # then it is some other text, with no one right answer
            return case(draw)
        return data, lambda path: _read_links(path) == _market_links(data)

    return case


def _market_links(data: bytes) -> Links:
    """Return the links of a Matrix Market file, read word by word as the format defines it."""
    banner, *lines = data.lower().split(b"\n")
    layout, field, symmetry = banner.decode().split()[2:]
    sizes, *lines = [line.split() for line in lines if line.strip() and not line.strip().startswith(b"%")]
    rows, columns = int(sizes[0]), int(sizes[1])
    if layout == "array":
        below = {"general": -rows, "skew-symmetric": 1}.get(symmetry, 0)
        places = [(row, column) for column in range(columns) for row in range(rows) if row >= column + below]
        entries = [(*place, float(value)) for place, (value,) in zip(places, lines, strict=True)]
    else:
        lines = [[*line, 1] for line in lines] if field == "pattern" else lines
        entries = [(int(row) - 1, int(column) - 1, float(value)) for row, column, value in lines]
        assert len(entries) == int(sizes[2])
    if symmetry != "general":
        sign = -1 if symmetry == "skew-symmetric" else 1
        entries += [(column, row, sign * value) for row, column, value in entries if row != column]
    return dict.fromkeys(_sum_entries(entries), 1.0) if field == "pattern" else _sum_entries(entries)


def _prepare_npz(folder: Path) -> Callable[[random.Random], Case]:
    matrix = scipy.sparse.csr_array(_small_matrix())
    forms = [matrix, matrix.tocsc(), matrix.tocoo(), matrix.todia(), matrix.tobsr((2, 3))]
    files = [_save_to_bytes(scipy.sparse.save_npz, form, packed) for form in forms for packed in (True, False)]
    (folder / "whole").write_bytes(files[0])
    whole = _read_links(folder / "whole")

    def case(draw: random.Random) -> Case:
        data = draw.choice(files)
        if draw.random() < 0.3:
            return _damage(data, draw), lambda path: _read_links(path) == whole
        arrays = dict(np.load(io.BytesIO(data)))
        key = draw.choice(sorted(arrays.keys() - {"format", "_is_array"}))
        array, way = arrays[key].astype(float if key == "data" else np.int64), draw.random()
        array.flat[draw.randrange(array.size)] = draw.choice(_NUMBERS)
        if key == "indptr" and way < 0.3:
            array[-1] = 0  # SciPy checks nothing in a matrix that seems empty
        arrays[key] = arrays[key][:-1] if way > 0.9 else arrays[key] + 0.5 if way > 0.8 else array
        return _save_to_bytes(np.savez, **arrays), lambda path: _read_links(path) == _npz_links(arrays)

    return case


def _npz_links(arrays: dict[str, Any]) -> Links:
    form, (rows, columns), data = arrays["format"].item(), arrays["shape"].tolist(), arrays["data"]
    if form == b"coo":
        entries = list(zip(arrays["row"].tolist(), arrays["col"].tolist(), data, strict=True))
    elif form == b"dia":
        diagonals = zip(arrays["offsets"].tolist(), data, strict=True)
        entries = [(n - offset, n, value) for offset, values in diagonals for n, value in enumerate(values[:columns])]
        entries = [entry for entry in entries if 0 <= entry[0] < rows]
    else:
        starts, indices = arrays["indptr"].tolist(), arrays["indices"].tolist()
        blocks = data if form == b"bsr" else data[:, None, None]
        entries = [
            (major * blocks.shape[1] + down, indices[place] * blocks.shape[2] + across, value)
            for major in range(len(starts) - 1)
            for place in range(starts[major], starts[major + 1])
            for (down, across), value in np.ndenumerate(blocks[place])
        ]
        entries = [(column, row, value) for row, column, value in entries] if form == b"csc" else entries
    assert all(0 <= row < rows and 0 <= column < columns for row, column, _ in entries)
    return _sum_entries(entries)


def _prepare_xlsx(folder: Path) -> Callable[[random.Random], Case]:
    book = openpyxl.Workbook()
    for row in [("user", "item", "rating"), *((f"u{n % 7}", f"i{n % 5}", 1 + n % 4) for n in range(20))]:
        book.active.append(row)
    book.save(folder / "whole")
    whole = _read_links(folder / "whole")
    with zipfile.ZipFile(folder / "whole") as archive:
        members = {name: archive.read(name) for name in archive.namelist() if not name.startswith("docProps/core")}
    data, sheet = zipped(members), "xl/worksheets/sheet1.xml"

    def case(draw: random.Random) -> Case:
        if draw.random() < 0.4:
            return _damage(data, draw), lambda path: _read_links(path) == whole
        # The numbers of rows and cells only say where values stand, so no link may be lost with them in silence.
        changed = _replace_word(members[sheet], rb'(?<=<row r=")\d+|(?<=:C)\d+|(?<=<c r="[A-C])\d+', draw)
        return zipped(members | {sheet: changed}), lambda path: _read_links(path) == whole

    return case


def zipped(members: dict[str, bytes]) -> bytes:
    """Return a zip archive of these files."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def _prepare_results(folder: Path) -> Callable[[random.Random], Case]:
    links = [(f"u{user}", f"i{item}") for user in range(30) for item in range(20) if (user + 2) * (item + 3) % 7 < 3]
    names, path = {f"i{item}": f"Item {item}" for item in range(20)}, folder / "damaged"
    files = []
    for options in ({"top_k": 5}, {"compression": "gzip"}):
        simcore.compute(links, path, measures="jac,cn", names=names, engine="numpy", force=True, **options)
        files.append((path.read_bytes(), [question(path) for question in _QUESTIONS]))

    def is_right(path: Path, whole: list[object]) -> bool:
        refusal = None
        for question, answer in zip(_QUESTIONS, whole, strict=True):
            try:
                if question(path) != answer:
                    return False
            except simcore.InputError as error:
                refusal = error
        if refusal:
            raise refusal
        return True

    def case(draw: random.Random) -> Case:
        data, whole = draw.choice(files)
        return _damage(data, draw), partial(is_right, whole=whole)

    return case


def _run_command(*words: object) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(io.StringIO()) as said:
        status = run(list(map(str, words)))
    if status != DONE:
        raise (simcore.InputError if status == BAD_INPUT else RuntimeError)(said.getvalue())
    return printed.getvalue()


def _export(path: Path) -> bytes:
    _run_command("export", path, output := path.with_name("pairs.csv"), "--measures=cn", "--force")
    return output.read_bytes()


def _load(path: Path) -> object:
    result = simcore.open(path).load()
    return [result.matrix(key).toarray().tolist() for key in ("jac", "cn")], list(result.objects), list(result.names)


_QUESTIONS: list[Callable[[Path], object]] = [
    lambda path: _run_command("neighbors", path, "i3", "--measure=jac", "--json"),
    lambda path: _run_command("info", path, "--json"),
    _export,
    _load,
]
OUTCOMES = ("right", "refused", "fault")
KINDS = {
    "Matrix Market": _prepare_matrix_market,
    "npz": _prepare_npz,
    "xlsx": _prepare_xlsx,
    "result": _prepare_results,
}
