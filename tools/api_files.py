"""Writes simcore/__init__.pyi and docs/api.md from the code: `python -m tools.api_files`.

The public functions take their shared options as **options, which editors cannot see into. The stub spells them out.
"""

import ast
import builtins
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import simcore
from simcore.errors import flags_to_keywords
from simcore.options.checks import union_members
from simcore.options.signatures import parse_args_section, split_docstring

ROOT = Path(__file__).parent.parent
_ORIGIN = "Made from the code by `python -m tools.api_files`. Edit the docstrings, not this file."
_TITLES = {
    "ComparisonOptions": "Comparison",
    "Controls": "Scoring",
    "HoldoutOptions": "Holdout",
    "OutputOptions": "Output",
    "ReadOptions": "Input",
    "Resources": "Resource",
    "StudyDesign": "Study",
    "TimeOptions": "Time",
}
# What the reference shows of the classes that also have members for simcore's own use.
_SHOWN = {
    "Network": "users objects user_starts link_objects ratings times names one_mode source link_count user_degrees "
    "object_degrees filter_links fingerprint",
    "Recommendations": "users objects names positions scores reasons empty_users to_arrow to_pandas",
    "Result": "path objects names load save complete position key figures neighbors recommend row pair block matrix "
    "strips layout dtype info damaged close",
}
_OPENING = """# Python API

```python
import simcore

result = simcore.compute("data/imports.csv", measures="jac", top_k=10)
print(result.neighbors(result.objects[0]).to_pandas())
```

Each command is the function of the same name, and each flag is a keyword: `--top-k=10` is `top_k=10`. A function that
returns rows returns a [`Table`](#table). Bad input raises [`InputError`](#inputerror). To see a run's notes and
progress, call `logging.basicConfig(level="INFO")`. The examples below need only `import simcore`.
"""


@cache
def _tree(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(sys.modules[module]))


def _body(kind: type) -> list[ast.stmt]:
    return next(node.body for node in _tree(kind.__module__).body if _is_called(node, kind.__name__))


def _public() -> Iterator[tuple[str, Any]]:
    return ((name, getattr(simcore, name)) for name in simcore.__all__)


def _home(name: str, module: str) -> str:
    """The import statement by which this module came by a name."""
    for node in ast.walk(_tree(module)):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if (alias.asname or alias.name.partition(".")[0]) == name:
                origin = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
                return f"{origin}import {ast.unparse(alias)}"
    return f"from {module} import {name}"


def _spelled(annotation: ast.expr | None, module: str, imports: dict[str, str]) -> str:
    assert annotation is not None, f"{module} lacks an annotation"
    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        annotation = ast.parse(annotation.value, mode="eval").body
    for node in ast.walk(annotation):
        if isinstance(node, ast.Name) and not hasattr(builtins, node.id):
            imports.setdefault(node.id, _home(node.id, module))
    return ast.unparse(annotation)


def _parameters(definition: ast.FunctionDef, function: Any, imports: dict[str, str]) -> list[str]:
    """Those of one overload, then the function's other keywords, then the fields of its records."""
    given, running = definition.args, inspect.signature(function).parameters
    keywords = _definitions(function)[-1].args
    defaults = [*[None] * (len(given.args) - len(given.defaults)), *given.defaults]
    defaults += [*given.kw_defaults, *keywords.kw_defaults]
    spelled: dict[str, str] = {}
    for each, default in zip([*given.args, *given.kwonlyargs, *keywords.kwonlyargs], defaults, strict=True):
        ending = "" if default is None else f" = {_default(running[each.arg].default)}"
        spelled.setdefault(each.arg, f"{each.arg}: {_spelled(each.annotation, function.__module__, imports)}{ending}")
    for record in getattr(function, "records", ()):
        for field in fields(record):
            owner = next(kind for kind in record.__mro__ if field.name in inspect.get_annotations(kind))
            body = _body(owner)
            (line,) = (node for node in body if isinstance(node, ast.AnnAssign) and _is_called(node.target, field.name))
            annotation = _spelled(line.annotation, owner.__module__, imports)
            spelled.setdefault(field.name, f"{field.name}: {annotation} = {_default(field.default)}")
    parameters, positional = list(spelled.values()), len(given.args)
    return [*parameters[:positional], *(["*"] if parameters[positional:] else []), *parameters[positional:]]


def _is_called(node: ast.AST, name: str) -> bool:
    return getattr(node, "name", getattr(node, "id", None)) == name


def _default(value: object) -> str:
    return repr(value) if isinstance(value, str | int | float | None) else "..."


def _definitions(function: Any) -> list[ast.FunctionDef]:
    """Its overloads, and then itself."""
    body = _tree(function.__module__).body
    return [node for node in body if isinstance(node, ast.FunctionDef) and node.name == function.__name__]


def _packed(parts: list[str], indent: str = "    ") -> str:
    """With commas between, on as few lines as hold them."""
    text = " ".join(part.replace(" ", "\0") + "," for part in parts)
    lines = textwrap.wrap(text, 120 - len(indent), break_long_words=False, break_on_hyphens=False)
    return "".join(f"\n{indent}{line}" for line in lines).replace("\0", " ") + ("\n" if lines else "")


def stub() -> str:
    imports = {name: f"from {each.__module__} import {name} as {name}" for name, each in _public() if name[0].isupper()}
    imports["overload"] = "from typing import overload"
    parts = []
    for name, function in (each for each in _public() if each[0].islower()):
        definitions = _definitions(function)[:-1] or _definitions(function)
        docstring = textwrap.indent(f'r"""{flags_to_keywords(inspect.getdoc(function) or "")}\n"""', "    ")
        for definition in definitions:
            parameters = _packed(_parameters(definition, function, imports))
            returned = _spelled(definition.returns, function.__module__, imports)
            body = f"\n{docstring}" if definition is definitions[0] else " ..."
            parts.append("@overload\n" * (len(definitions) > 1) + f"def {name}({parameters}) -> {returned}:{body}")
    head = f'# {_ORIGIN}\n# mypy: disable-error-code="overload-overlap"\n"""{simcore.__doc__}"""'
    names = f"__version__: str\n__all__ = [{_packed([repr(name) for name in simcore.__all__])}]"
    return "\n\n".join([head, "\n".join(sorted(set(imports.values()))), names, *parts]) + "\n"


def _prose(text: str) -> str:
    """Pages are named as seen from the repository's root."""
    text = re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", flags_to_keywords(text))
    return re.sub(r"`[^`]*`|\*\*|[<*]", lambda found: found[0] if len(found[0]) > 1 else "\\" + found[0], text)


def _table(rows: list[tuple[str, str, str]]) -> str:
    lines = [("Argument", "Default", "Meaning"), ("---",) * 3, *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _row(name: str, default: object, annotation: object, help: str) -> tuple[str, str, str]:
    words = re.findall(r"'[^']*'", "".join(re.findall(r"Literal\[.*?\]", str(annotation))))
    choices = f" One of {', '.join(f'`{word}`' for word in words)}." if words else ""
    return f"`{name}`", "" if default is inspect.Parameter.empty else f"`{_default(default)}`", _prose(help) + choices


def python_example(docstring: str | None) -> str:
    return "\n".join(re.findall(r"^(?:>>>|\.\.\.) (.*)", split_docstring(docstring)[1].get("Example", ""), re.M))


def _title(record: type) -> str:
    return f"{_TITLES.get(record.__name__, record.__name__)} options"


def _function_page(name: str, function: Any) -> Iterator[str]:
    own = inspect.unwrap(function)
    description, sections = split_docstring(own.__doc__)
    parameters, helps = inspect.signature(own).parameters, parse_args_section(sections.get("Args", ""))
    yield from (f"## {name}", f"`simcore.{name}{_brief(own)}`", _prose(description))
    if example := python_example(own.__doc__):
        yield f"```python\n{example}\n```"
    if "Returns" in sections:
        yield "**Returns:** " + _prose(sections["Returns"])
    if helps:
        yield _table([_row(key, parameters[key].default, parameters[key].annotation, helps[key]) for key in helps])
    if titles := [_title(record) for record in getattr(function, "records", ())]:
        yield "It also takes the " + ", ".join(f"[{t.lower()}](#{t.lower().replace(' ', '-')})" for t in titles) + "."


def _brief(function: Any) -> str:
    """The signature without its annotations."""
    signature = inspect.signature(function)
    kept = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return str(inspect.Signature(kept))


def _class_page(name: str, kind: type) -> Iterator[str]:
    description, sections = split_docstring(kind.__doc__)
    if simcore.Table in kind.__bases__:
        description += " It is a [`Table`](#table)."
    yield from (f"## {name}", _prose(description))
    if example := python_example(kind.__doc__):
        yield f"```python\n{example}\n```"
    entries = parse_args_section(sections.get("Attributes", "")) | dict(_members(kind))
    if name in _SHOWN:
        entries = {head: text for head, text in entries.items() if head.partition("(")[0] in _SHOWN[name].split()}
    if told := [f"- `{head}`: {_prose(' '.join(text.split()))}" for head, text in entries.items() if text]:
        yield "\n".join(told)
    if plain := [f"`{head}`" for head, text in entries.items() if not text and "(" not in head]:
        yield f"It also has {', '.join(plain)}."


def _members(kind: type) -> Iterator[tuple[str, str]]:
    """The public fields, properties and methods, with what is said of each."""
    bases = [each for each in reversed(kind.__mro__) if each.__module__.startswith("simcore")]
    for base in bases if kind is simcore.Table else (each for each in bases if each is not simcore.Table):
        body = _body(base)
        for node, following in zip(body, [*body[1:], None], strict=True):
            if isinstance(node, ast.AnnAssign) and not (name := ast.unparse(node.target)).startswith("_"):
                yield name, ast.literal_eval(following.value) if isinstance(following, ast.Expr) else ""
            elif isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
                text, parts = split_docstring(ast.get_docstring(node))
                text += "".join(
                    f" `{each}`: {help}" for each, help in parse_args_section(parts.get("Args", "")).items()
                )
                text += f" **Returns:** {parts['Returns']}" if "Returns" in parts else ""
                member = getattr(base, node.name)
                yield node.name + (_brief(member) if callable(member) else ""), text


def _classes() -> dict[str, type]:
    """The public ones, and the others that public functions return."""
    returned = [inspect.signature(each).return_annotation for name, each in _public() if name.islower()]
    kinds = [*(each for _, each in _public()), *(kind for each in returned for kind in union_members(each))]
    return {each.__name__: each for each in kinds if isinstance(each, type) and each.__module__.startswith("simcore")}


def reference() -> str:
    functions = {name: each for name, each in _public() if name.islower()}
    parts = [f"<!-- {_ORIGIN} -->\n{_OPENING}", " · ".join(f"[{name}](#{name.lower()})" for name in functions)]
    parts += (part for name, each in functions.items() for part in _function_page(name, each))
    parts += (part for name, each in _classes().items() for part in _class_page(name, each))
    for record in dict.fromkeys(record for each in functions.values() for record in getattr(each, "records", ())):
        rows = [_row(each.name, each.default, each.type, each.metadata["help"]) for each in fields(record)]
        parts += [f"## {_title(record)}", _prose(inspect.getdoc(record) or ""), _table(rows)]
    return "\n\n".join(part.strip() for part in parts) + "\n"


FILES = {ROOT / "simcore" / "__init__.pyi": stub, ROOT / "docs" / "api.md": reference}

if __name__ == "__main__":
    for path, make in FILES.items():
        path.write_text(make(), encoding="utf-8")
