"""docs/variables.md lists exactly the variables that are read."""

import re
from pathlib import Path

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import variables

ROOT = Path(__file__).parents[2]
KNOWN = {*variables.PARSERS, *variables.SECRET_PARSERS}


def test_the_reference_has_one_row_for_each_variable():
    rows = re.findall(r"^\| `keel_(\w+)` \|", (ROOT / "docs/variables.md").read_text(), re.MULTILINE)
    assert sorted(rows) == sorted(KNOWN)


def test_roles_messages_and_pages_name_only_variables_that_exist():
    paths = [*ROOT.glob("roles/**/*.yml"), *ROOT.glob("plugins/**/*.py"), *ROOT.glob("docs/*.md")]
    named = {name for path in paths for name in re.findall(r"\bkeel_([a-z_]+[a-z])\b", path.read_text())}
    assert named - KNOWN == set()
