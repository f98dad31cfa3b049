"""No output of any command replaces a file that the command reads."""

import inspect
import shutil

import pytest

import simcore
from simcore.cli.commands import SUMMARIES
from simcore.cli.main import run
from tests.processes import SAMPLE

# For each command that writes: the argument that names its output, an ending that it takes, and what it needs.
WRITERS = {
    "advise": ("figure", "svg", ["input"]),
    "communities": ("folder", "d", ["input"]),
    "compare": ("changes", "csv", ["a", "b"]),
    "compute": ("output", "h5", ["input"]),
    "export": ("output", "csv", ["file"]),
    "recommend": ("output", "csv", ["input"]),
    "stability": ("folder", "d", ["input"]),
}


def parameters_of(command):
    return inspect.signature(getattr(simcore, command)).parameters


def inputs_of(command):
    """Found from the signature, so that a new option is tested too."""
    return [
        name
        for name, parameter in parameters_of(command).items()
        if name not in (WRITERS[command][0], "scheduler")
        and ("PathLike" in str(parameter.annotation) or str(parameter.annotation) == "typing.Any" or "measure" in name)
        and (command, name) != ("export", "measures")
    ]


def test_every_command_that_writes_is_listed():
    assert {command for command in SUMMARIES if "force" in parameters_of(command)} == set(WRITERS)


@pytest.mark.parametrize("in_python", [False, True])
@pytest.mark.parametrize(("command", "name"), [(each, name) for each in WRITERS for name in inputs_of(each)])
def test_an_output_never_replaces_an_input(tmp_path, capsys, command, name, in_python):
    output, ending, needed = WRITERS[command]
    victim = tmp_path / ("mine.py" if "measure" in name else "victim")
    if "measure" in name:
        victim.write_text("def f(c, k_a, k_b):\n    return c\n")
    elif name in ("file", "result"):
        simcore.compute(SAMPLE, victim, "cn", top_k=2)
    else:
        shutil.copy(SAMPLE, victim)
    before, target = victim.read_bytes(), tmp_path / f"link.{ending}"
    target.hardlink_to(victim)
    arguments = dict.fromkeys(needed, SAMPLE) | {name: f"{victim}:f" if "measure" in name else victim, output: target}
    if name == "groups" and command == "compute":
        arguments["fdr"] = 0.1
    if in_python:
        with pytest.raises(simcore.InputError, match="is the input"):
            getattr(simcore, command)(**arguments, force=True)
    else:
        assert run([command, *(f"--{key}={value}" for key, value in arguments.items()), "--force"]) == 2
        assert "is the input" in capsys.readouterr().err
    assert target.read_bytes() == before


def test_an_open_result_is_an_input(tmp_path):
    simcore.compute(SAMPLE, path := tmp_path / "result.csv", "cn", top_k=2)
    with simcore.open(path) as result:
        for write in (
            lambda: simcore.export(result, path, force=True),
            lambda: simcore.recommend(result, history="os", output=path, force=True),
            lambda: simcore.recommend(SAMPLE, result=result, output=path, force=True),
        ):
            with pytest.raises(simcore.InputError, match="is the input"):
                write()
