"""The options that a refusal advises give the right network."""

import re
import shlex

import pytest

from simcore import InputError, read, verify
from simcore.cli.main import run
from tests.readers.links import links_of

OPTION = re.compile(r"""--[a-z-]+=(?:'[^']*'|[\w/+-]+(?:\.\w+)*)""")
RETURNS = "user,item,qty,time\na,x,10,1\na,x,-1,2\nb,y,2,3\n"
FLAGS = "user,item,is open\na,x,1\nb,y,1\nb,z,0\n"
KEYWORDS = 'user,items\np,x; y\nq,y; z\nr,z; x\ns,"x; y, z"\nt,y; x\n'

# The text, the options that are refused, which of the advised options to follow, and the links that result.
REFUSALS = {
    "net counts": (RETURNS, {}, 0, {"a x": 9, "b y": 2}),
    "latest counts": (RETURNS, {}, 1, {"a x": -1, "b y": 2}),
    "repeats": (RETURNS, {"duplicates": "error"}, 2, {"a x": 10, "b y": 2}),
    "outcomes": (FLAGS, {}, 0, {"a x": 1, "b y": 1}),
    "other flags": (FLAGS, {}, 1, dict.fromkeys(["a x", "b y", "b z"])),
    "only zeros": ("user,item,rating\na,x,0\nb,y,0\n", {"min_rating": 1}, 0, {"a x": 0, "b y": 0}),
    "totals by chance": (
        "plot,x,y\na,1,2\nb,3,5\nc,4,7\n",
        {"format": "table"},
        0,
        {"a x": 1, "a y": 2, "b x": 3, "b y": 5, "c x": 4, "c y": 7},
    ),
    "a user called Total": ("user,item\na,x\nTotal,y\n", {}, 0, dict.fromkeys(["a x", "Total y"])),
    "two header rows": ("Town,Sales,\n,x,y\na,5,0\nb,7,2\n", {}, 0, {"a x": 5, "b x": 7, "b y": 2}),
    "users in a matrix": ("plot,x,y\nann,5,0\nbob,0,2\n", {"format": "matrix"}, 0, {"ann x": 5, "bob y": 2}),
    "a gap in a table": ("plot,x,y\na,5,n. d.\nb,0,2\n", {"format": "table"}, 0, {"a x": 5, "b y": 2}),
    "a gap in a list": ("user,item,rating\na,x,5\nb,y,none given\n", {}, 0, {"a x": 5, "b y": None}),
    "no ratings": ("user,item,rating\na,x,5\nb,y,good\n", {}, 1, dict.fromkeys(["a x", "b y"])),
    "lists with one odd cell": (
        KEYWORDS,
        {},
        0,
        dict.fromkeys(["p x", "p y", "q y", "q z", "r z", "r x", "s x", "s y, z", "t y", "t x"]),
    ),
    "unknown comments": (
        "@a,b,c,d\n@e,f,g,h,i\n1,7\n2,8\n3,8\n",
        {},
        -1,
        dict.fromkeys(["1 7", "2 8", "3 8"]),
    ),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_following_the_advice(saved, tmp_path, case):
    text, options, choice, links = REFUSALS[case]
    path = saved(text)
    with pytest.raises(InputError) as refusal:
        read(path, **options)
    (advised,) = shlex.split(OPTION.findall(refusal.value.message)[choice])
    name, value = advised.removeprefix("--").split("=", 1)
    options = options | {name.replace("-", "_"): int(value) if value.isdigit() else value}
    network = read(path, **options)
    assert {" ".join(pair): rating for pair, rating in links_of(network).items()} == links

    flags = [f"--{key.replace('_', '-')}={each}" for key, each in options.items()]
    output = tmp_path / "result.h5"
    assert not run(["compute", str(path), str(output), "--measures=cn", *flags])
    assert verify(output, network)
