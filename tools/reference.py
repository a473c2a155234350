"""Write the tables of docs/variables.md, and the role node's keel_* options, from the table of variables."""

from __future__ import annotations

import argparse
import json
import re
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from plugins.module_utils._core.inputs import table, variables  # noqa: E402
from plugins.module_utils._core.inputs.variable import Scope, Secrecy, Variable  # noqa: E402

PAGE = "docs/variables.md"
SPECS = "roles/node/meta/argument_specs.yml"
_COLUMNS = 120


class LayoutError(Exception):
    """A file has no place for what is generated."""


def _default(variable: Variable) -> str:
    written = f"`{variable.default}`" if variable.default else ""
    return variable.if_unset.replace("{}", written) or written


def _meaning(variable: Variable) -> str:
    return f"Fixed. {variable.description}" if variable.scope is Scope.FIXED else variable.description


def _row(variable: Variable) -> str:
    cells = (f"`{variables.PREFIX}{variable.name}`", _default(variable), _meaning(variable))
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in (each.replace("|", "\\|") for each in cells)) + "\n"


def page(text: str) -> str:
    """`text` with the first table under each section's heading replaced."""
    for heading, section in table.SECTIONS.items():
        found = re.search(rf"^## {re.escape(heading)}\n(?:(?!\||## ).*\n)*((?:\|.*\n?)+)", text, re.MULTILINE)
        if not found:
            raise LayoutError(f"has no table under '## {heading}'. Add that heading and a line that starts with '|'.")
        rows = "| Variable | Default | Meaning |\n|---|---|---|\n" + "".join(map(_row, section))
        text = text[: found.start(1)] + rows + text[found.end(1) :]
    return text


def _ansible_markup(markdown: str) -> str:
    text = re.sub(r"`([^`]+)`", r"C(\1)", markdown)
    return re.sub(r"\[([^]]+)\]\(([^)#]+)[^)]*\)", r"\1 (see C(docs/\2))", text)


def _option(variable: Variable) -> str:
    """Of type raw and with no default, since the parsers take many spellings and must see what is unset."""
    sentences = [variable.description]
    if variable.scope is Scope.FIXED:
        sentences.append("It cannot be changed after founding")
    if default := _default(variable):
        sentences.append(f"Default: {default}")
    text = _ansible_markup(". ".join(sentences) + ".")
    description = textwrap.fill(
        f"description: {json.dumps(text, ensure_ascii=False)}",
        _COLUMNS,
        initial_indent=" " * 8,
        subsequent_indent=" " * 10,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return f"      {variables.PREFIX}{variable.name}:\n{description}\n        type: raw\n"


def _block(key: str, indent: int) -> re.Pattern[str]:
    """A key of a YAML mapping with all that is indented below it. Working on text keeps comments and layout."""
    deeper = " " * (indent + 1)
    # Blank lines and comments belong to it only if more of it follows.
    return re.compile(rf"^{' ' * indent}{key}:.*\n(?:(?:\n| {{0,{indent}}}#.*\n)*{deeper}.*\n)*", re.MULTILINE)


def argument_specs(text: str) -> str:
    """`text` with the keel_* options of the entry point main replaced. Unchanged if it has no main."""
    terminated = text if text.endswith("\n") else f"{text}\n"
    entry = _block("main", 2).search(terminated)
    if not entry:
        return text
    options = _block("options", 4).search(entry[0])
    start, end = options.span() if options else (len(entry[0]), len(entry[0]))
    header, _, body = (options[0] if options else "    options:\n").partition("\n")
    if not re.fullmatch(r" +options:( *\{\})? *(#.*)?", header):
        raise LayoutError("has the options of main on one line. Write them as a block mapping.")
    kept = _block(rf"{variables.PREFIX}\w+", 6).sub("", body)
    # Ansible evaluates each listed variable and, if that fails, prints its line of the inventory in spite of no_log.
    generated = "".join(_option(each) for each in table.VARIABLES.values() if each.secrecy is Secrecy.PLAIN)
    block = f"{header.replace(' {}', '')}\n{kept}{generated}"
    return terminated[: entry.start() + start] + block + terminated[entry.start() + end :]


def stale(root: Path) -> dict[str, str]:
    """The new text of each file that is not up to date, by its path below `root`."""
    found = {}
    for name, generate in {PAGE: page, SPECS: argument_specs}.items():
        text = (root / name).read_text(encoding="utf-8")
        try:
            wanted = generate(text)
        except LayoutError as error:
            raise LayoutError(f"{name} {error} Nothing was changed.") from None
        if wanted != text:
            found[name] = wanted
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and exit with 1 if a file is stale")
    check = parser.parse_args().check
    try:
        files = stale(ROOT)
    except (LayoutError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    for name, text in files.items():
        if check:
            print(f"{name} is stale. Run: python tools/reference.py")
        else:
            (ROOT / name).write_text(text, encoding="utf-8")
            print(f"Wrote {name}")
    return int(check and bool(files))


if __name__ == "__main__":
    sys.exit(main())
