"""The command line: what it accepts, what it refuses, and that a refusal costs nothing."""

import inspect
import json
import os
import pkgutil
import shutil
import subprocess
import sys

import h5py
import pytest

import simcore
from simcore.catalog.measures import CATALOGUE
from simcore.catalog.specs import parse_measures
from simcore.cli.arguments import call_with_fire
from simcore.cli.commands import SUMMARIES, find_command
from simcore.cli.main import run
from simcore.errors import SWITCHES
from simcore.options.checks import parse_size
from tests.networks import T, random_network, written
from tests.processes import SAMPLE


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    written(tmp_path, T)

    def call(line, status=0):
        found = run(line.split() if isinstance(line, str) else line)
        shown = capsys.readouterr()
        assert found == status, shown.err
        return shown

    return call


def test_the_main_job(cli):
    done = cli("compute links.csv t.h5")
    assert done.out == ""
    for said in (
        "user = user",
        "rating = rating",
        "6 users, 5 objects, 12 links, 0 repeats",
        "Expected size",
        "pa is",
    ):
        assert said in done.err
    assert cli("neighbors t.h5 b").out.split() == ["object", "score", "c", "0.5", "a", "0.4"]
    assert json.loads(cli("neighbors t.h5 a --measure cn --top_k=1 --json").out) == [{"object": "b", "score": 2}]
    assert "network_sha256" in cli("info t.h5").out
    assert [row["measure"] for row in json.loads(cli("info --json t.h5").out)][:3] == ["cos", "pc", "cn"]
    assert all(row["ok"] for row in json.loads(cli("verify t.h5 links.csv --json").out))
    assert "c / (k_a + k_b - c)" in cli("measures").out
    assert len(json.loads(cli("measures --json").out)) == len(CATALOGUE)
    assert cli("--version").out == f"simcore {simcore.__version__}\n"
    cli("export t.h5 t.csv --measures=jac --top-k=1")


def test_the_other_tables(cli):
    assert "cluster" in cli("compare links.csv links.csv --ranking --measures=cn,pc").out
    assert {"mu", "sigma", "rho"} < json.loads(cli("compare links.csv links.csv --json").out)[0].keys()
    assert "±" in cli(["evaluate", str(SAMPLE), "--measures=md", "--repeats=2"]).out
    assert cli("recommend links.csv --users=u1 --measure=cn").out.split()[5:] == [
        "u1",
        "1",
        "d",
        "2",
        "a,",
        "c",
    ]
    assert json.loads(cli("recommend links.csv --users=u6 --json").out) == []
    assert json.loads(cli("recommend links.csv --memory=1kB --json").out) == list(simcore.recommend("links.csv"))


@pytest.mark.parametrize("name", SUMMARIES)
def test_help_has_an_example_and_every_option_and_starts_no_job(cli, tmp_path, name):
    page = cli([name, "links.csv", "out", "--bad", "--help"]).out
    assert f"Example:\n  simcore {name}" in page
    assert max(map(len, page.splitlines())) <= 100
    parameters = inspect.signature(getattr(simcore, name)).parameters
    if "delimiter" in parameters:
        assert "--rating" in page
        assert "--delimiter" not in page
        assert "simcore help input" in page
        page += cli("help input").out
    for parameter in parameters:
        assert f"--{parameter.replace('_', '-')}" in page or parameter.upper() in page
    assert name in cli("--help").out
    assert os.listdir(tmp_path) == ["links.csv"]


@pytest.mark.parametrize("name", SUMMARIES)
def test_each_example_is_a_valid_command_line(name):
    command, calls = find_command(name), []
    call_with_fire(command, command.example.split()[2:], lambda *arguments, **options: calls.append(arguments))
    assert [len(arguments) for arguments in calls] == [len(command.arguments)]


@pytest.mark.parametrize(
    ("line", "arguments", "options"),
    [
        ("neighbors r.h5 007 --top-k 1e3", ("r.h5", "007"), {"top_k": 1000}),
        ("neighbors --id=[1] r.h5", ("r.h5", "[1]"), {}),
        ("neighbors --file=- -5", ("-", "-5"), {}),
        ("neighbors r.h5 -- --odd=id", ("r.h5", "--odd=id"), {}),
        ("neighbors r.h5 a --measures=cn", ("r.h5", "a"), {"measure": "cn"}),
        (
            "compute --force - out --measure=True --user-column=2",
            ("-", "out"),
            {"force": True, "measures": "True", "user": "2"},
        ),
        ("stability a b --object-column=x --compared-objects=all", ("a", "b"), {"object": "x", "objects": "all"}),
    ],
)
def test_fire_binds_words_as_typed(line, arguments, options):
    name, *words = line.split()
    calls = []
    call_with_fire(find_command(name), words, lambda *given, **named: calls.append((given, named)))
    assert calls == [(arguments, options)]


def test_python_takes_the_same_aliases():
    links = [("ann", "tea"), ("ann", "jam"), ("bob", "tea")]
    assert simcore.compute(links, measure="cn").measures == ["cn"]
    assert simcore.similarity(links, measures="cn").sum() == 2
    for call in (
        lambda: simcore.compute(links, None, "cn", measure="jac"),
        lambda: simcore.compute(links, measure="cn", measures="jac"),
    ):
        with pytest.raises(simcore.InputError, match="only one"):
            call()


def test_messages_know_every_switch():
    options = [option for name in SUMMARIES for option in find_command(name).options.values()]
    assert {option.name for option in options if option.annotation is bool} - {"json"} == set(SWITCHES.split())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("comptue links.csv t.h5", "Did you mean 'compute'"),
        ("compute links.csv t.h5 --topk=3", "Did you mean '--top-k'"),
        ("compute links.csv t.h5 --measures=cn,jacard", "Did you mean 'jaccard'"),
        ("compute links.csv t.h5 --measures=", "No measure"),
        ("compute links.csv t.h5 --measures=nothing.py:f", "Cannot load nothing.py"),
        ("compute links.csv t.h5 --top-k=ten", "whole number"),
        ("compute links.csv t.h5 --top-k=-1", "from 1"),
        ("compute links.csv t.h5 --top-k", "needs a value"),
        ("compute links.csv t.h5 --top-k=1 --top-k=2", "twice"),
        ("compute links.csv t.h5 --memory=lots", "such as 256MB"),
        ("compute links.csv t.h5 --dtype=float16", "float32, float64"),
        ("compute links.csv t.h5 --force=maybe", "true or false"),
        ("compute links.csv t.h5 jac", "takes INPUT OUTPUT"),
        ("compute links.csv", "takes INPUT OUTPUT"),
        ("compute links.csv t.h5 -- --interactive", "takes INPUT OUTPUT"),
        ("compute missing.csv t.h5", "missing.csv"),
        ("compute links.csv links.csv --force", "never replaced"),
        ("compute links.csv no/t.h5", "no folder"),
        ("compute links.csv t.h5 --rating=none --measures=cos", "Use sal"),
        ("compute links.csv t.h5 --max-size=100", "--top-k"),
        ("stability links.csv s --eta=0.7", "up to 0.5"),
        ("stability links.csv . --force", "new or empty folder"),
        ("evaluate links.csv --test-share=0.00001", "none would be held out"),
        ("info links.csv", "links.csv"),
        ("neighbors missing.h5 a", "missing.h5"),
    ],
)
def test_bad_usage_gets_one_error_and_leaves_nothing(cli, tmp_path, line, message):
    said = cli(line, status=2).err
    assert message in said.splitlines()[-1]
    assert said.count("Error") == 1
    assert os.listdir(tmp_path) == ["links.csv"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"user,item\na,b\nc,d,e\n", "ine 3"),
        (bytes(range(256)), "text"),
        (b"user,item,rating\na,b,1\na,c,nan\n", "ine 3"),
    ],
)
def test_bad_input_gets_one_error(cli, tmp_path, content, message):
    (tmp_path / "bad.csv").write_bytes(content)
    assert message in cli("compute bad.csv t.h5", status=2).err


def test_words_stay_as_typed(cli, tmp_path):
    written(tmp_path, "u: 1e3 007 True -1 [a] #1 - --x", "run#1.csv")
    cli("compute run#1.csv 2024")
    for typed in ("1e3", "007", "True", "-1", "[a]", "#1", "-", "--id=--x", "-- --x"):
        assert len(cli(f"neighbors 2024 {typed}").out.splitlines()) == 8
    assert "--force" in cli("compute run#1.csv 2024 --force=false", status=2).err
    cli("compute --force links.csv 2024")


def test_ids_cannot_steer_the_terminal(cli, tmp_path):
    cli(["compute", str(written(tmp_path, "u: a \x1b[2Jb", "escape.csv")), "t.h5"])
    assert "\\x1b[2Jb" in cli("neighbors t.h5 a").out


@pytest.mark.parametrize("flags", ["--transpose", "--user=item --object=user"])
def test_names_of_the_users_are_not_given_to_the_objects(cli, tmp_path, flags):
    written(tmp_path, "1: 1 2. 2: 1 2", "numbers.csv")
    (tmp_path / "names.csv").write_text("item,title\n1,Alien\n2,Brazil\n")
    assert "users here" in cli(f"compute numbers.csv t.h5 --names=names.csv {flags}", 2).err


def test_an_own_measure_from_a_file(cli, tmp_path):
    (tmp_path / "mine.py").write_text("def doubled(c, ka, kb):\n    return 2 * c\n")
    cli("compute links.csv t.h5 --measures=mine.py:doubled,cn")
    assert json.loads(cli("neighbors t.h5 a --json").out)[0]["score"] == 4
    assert "never replaced" in cli("compute links.csv mine.py --measures=mine.py:doubled --force", 2).err
    assert parse_measures(["mine.py:doubled"]).specs[0].typed == "mine.py:doubled"
    assert "your own measure" in cli("verify t.h5 links.csv").err
    assert "doubled" in cli("verify t.h5 links.csv --measures=mine.py:doubled").out


def test_verify_fails_on_another_network_and_on_damage(cli, tmp_path):
    cli("compute links.csv t.h5 --rating=none")
    cli("verify t.h5 links.csv")
    assert "another network" in cli(["verify", "t.h5", str(written(tmp_path, T + ". u7: a=1", "more.csv"))], 1).out
    with h5py.File(tmp_path / "t.h5", "r+") as file:
        file["obsp/md/data"][3] *= 1.001
    assert "obsp/md/data" in cli("verify t.h5 links.csv --sample=1", 1).out


@pytest.mark.parametrize("options", [{}, {"top_k": 3}, {"layout": "dense"}])
@pytest.mark.parametrize("fault", ["value", "missing", "worse"])
def test_verify_catches_an_engine_that_is_wrong(tmp_path, monkeypatch, options, fault):
    from simcore.data.csr import filter_entries
    from simcore.engine.similarity import Engine

    if fault == "worse" and "top_k" not in options:
        options = {"top_k": 2}
    gathered = Engine.sparse_rows

    def wrong(engine, rows, top_k=None):
        block = gathered(engine, rows, top_k and top_k + (fault == "worse"))["aa"]
        block.data[0] *= 1.00001 if fault == "value" else 1
        best = block.data[: block.indptr[1]].max()
        return {"aa": filter_entries(block, block.data != best) if fault in ("missing", "worse") else block}

    monkeypatch.setattr(Engine, "sparse_rows", wrong)
    simcore.compute(random_network(1), tmp_path / "t.h5", "aa", **options)
    assert not simcore.verify(tmp_path / "t.h5", random_network(1))


@pytest.mark.parametrize("options", [{}, {"top_k": 10**6}, {"layout": "dense"}, {"measures": "pa"}, {"top_k": 50}])
def test_the_expected_size_is_near_and_guards_the_disk(tmp_path, monkeypatch, options):
    network, path = random_network(0, 300, 1500, 0.02), tmp_path / "t.h5"
    simcore.compute(network, path, **options)
    size = path.stat().st_size
    simcore.compute(network, path, force=True, max_size=int(size * 1.2), **options)
    with pytest.raises(simcore.InputError, match=r"max_size.*top_k"):
        simcore.compute(network, path, force=True, max_size=int(size * 0.8), **options)
    usage = shutil.disk_usage(tmp_path)._replace(free=size // 2)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    with pytest.raises(simcore.InputError, match=r"free disk.*top_k"):
        simcore.compute(network, path, force=True, **options)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_with_the_time_left():
    code = "import logging, time, simcore.log as n; n.log.setLevel('INFO')\n"
    code += "with n.progress('Job', 2) as advance: time.sleep(0.6); advance(1)"
    import pty
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run([sys.executable, "-c", code], stderr=theirs, check=True)
    shown = os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert "50%" in shown
    assert "left" in shown
    assert not subprocess.run([sys.executable, "-c", code], capture_output=True).stderr


def test_no_module_hides_a_public_function():
    assert not {each.name for each in pkgutil.iter_modules(simcore.__path__)} & set(simcore.__all__)
    assert all(callable(getattr(simcore, name)) for name in simcore.__all__)


@pytest.mark.parametrize("name_length", [0, 3, 200])
def test_the_expected_size_counts_the_names(tmp_path, caplog, name_length):
    network = simcore.read([(f"u{each % 50}", f"o{each}") for each in range(3000)])
    names = {each: each.ljust(name_length, "x") for each in network.objects} if name_length else None
    with caplog.at_level("INFO", "simcore"):
        simcore.compute(network, tmp_path / "t.h5", "cn", top_k=2, names=names)
    said = next(each for each in caplog.messages if each.startswith("Expected size: up to "))
    assert (tmp_path / "t.h5").stat().st_size <= parse_size(said[21:-1], "")
