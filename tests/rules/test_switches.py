"""A switch takes true or false and nothing else, in every command, function and method."""

import inspect

import pytest

import simcore
from simcore.cli.commands import SUMMARIES, find_command
from simcore.cli.main import run
from simcore.options.checks import union_members
from tests.processes import SAMPLE

FUNCTIONS = {name: getattr(simcore, name) for name in simcore.__all__ if name.islower()}
METHODS = {name: each for name, each in inspect.getmembers(simcore.Result, inspect.isfunction) if name[0] != "_"}


def switches_of(function):
    return [
        name for name, each in inspect.signature(function).parameters.items() if bool in union_members(each.annotation)
    ]


@pytest.fixture(scope="module")
def result():
    return simcore.compute(SAMPLE, measures="cn", top_k=2)


@pytest.mark.parametrize("name", [name for name, each in FUNCTIONS.items() if switches_of(each)])
def test_functions(tmp_path, result, name):
    given = {"input": SAMPLE, "source": SAMPLE, "a": SAMPLE, "b": SAMPLE, "file": result, "output": tmp_path / "a.csv"}
    arguments = {key: given[key] for key in inspect.signature(FUNCTIONS[name]).parameters if key in given}
    for switch in switches_of(FUNCTIONS[name]):
        for value in ("no", "false", 2):
            with pytest.raises(simcore.InputError, match=f"{switch} is .* true or false"):
                FUNCTIONS[name](**arguments, **{switch: value})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "switch"), [(name, each) for name in METHODS for each in switches_of(METHODS[name])])
def test_methods(tmp_path, result, name, switch):
    (path := tmp_path / "mine.h5").write_text("mine")
    for value in ("no", "false", 2):
        with pytest.raises(simcore.InputError, match=f"{switch} is .* true or false"):
            METHODS[name](result, path if name == "save" else "os", **{switch: value})
    assert path.read_text() == "mine"


def test_a_network():
    with pytest.raises(simcore.InputError, match="true or false"):
        simcore.Network(["a", "b"], ["a", "b"], [0, 1, 2], [1, 0], one_mode="no")


@pytest.mark.parametrize("name", [name for name in SUMMARIES if name != "neighbors"])
def test_a_word_after_a_switch_is_no_file(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    for option in find_command(name).options.values():
        for word in ("false", "True", "no", "0", "off") if bool in option.types else ():
            assert run([name, str(SAMPLE), option.flag, word]) == 2
            assert f"{option.flag}={word}" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_remedies_for_a_word_after_a_switch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "links.csv").write_text("user,item\na,1\na,2\n")
    assert run(["compute", "links.csv", "--trust=false", "--force", "./false"]) == 0
    assert run(["neighbors", "false", "--json", "1"]) == 0
