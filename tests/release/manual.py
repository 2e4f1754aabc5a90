"""Finds the code, commands, flags and names that a page of the manual shows."""

import importlib
import re
import shlex

PACKAGES = "fortattack", "models", "master", "eval"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def pages(root):
    return [root / "README.md", *sorted((root / "docs").rglob("*.md"))]


def blocks(text):
    """Each fenced block, as (language, code)."""
    return BLOCK.findall(text)


def spans(text):
    """Each piece of code inside a sentence or a table."""
    return re.findall(r"`([^`\n]+)`", BLOCK.sub("", text))


def commands(text):
    """The arguments of each `fortattack` command in the blocks."""
    shell = "\n".join(code for language, code in blocks(text) if language in ("sh", "bash"))
    found = re.findall(r"(?:^fortattack| -m fortattack_cli) (.*)", shell.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in found]


def flags(span):
    """The flags in a span such as `--rounds 0` or `clone --critic state`, but none of another program's command."""
    if re.match(r"(python -m|pip|sudo|torchrun|NUMBA_\w+=)", span):
        return []
    return re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*[a-z0-9](?![\w-])", span)


def own_name(span):
    """The dotted name with which a span starts, if that is in our packages. `load_team(...)` is `master.load_team`."""
    name = re.match(r"[\w.]*", span)[0]
    head = name.partition(".")[0]
    if (name != span and span[len(name)] != "(") or name.endswith((".py", ".json", ".html", ".png")):
        return None
    if head in PACKAGES:
        return name if "." in name else None
    homes = [package for package in PACKAGES if head in importlib.import_module(package).__all__]
    return f"{homes[0]}.{name}" if homes else None
