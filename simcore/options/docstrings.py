"""Reads a public docstring, for the command line's help and the API reference."""

import inspect
import re
import textwrap


def sections_of(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The opening text, and what stands under each heading such as `Args:`."""
    description, *parts = re.split(r"^([A-Z][a-z]+):\n", inspect.cleandoc(docstring or ""), flags=re.M)
    texts = (textwrap.dedent(text).strip() for text in parts[1::2])
    return description.strip(), dict(zip(parts[::2], texts, strict=True))


def described(section: str) -> dict[str, str]:
    """The entries of an `Args:` section."""
    return {name: " ".join(text.split()) for name, text in re.findall(r"^(\w+): (.*(?:\n {4}.*)*)", section, re.M)}
