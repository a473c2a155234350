"""docs/variables.md lists exactly the variables that are read, with their defaults."""

import re
from pathlib import Path

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import roles, settings

ROOT = Path(__file__).parents[2]
KNOWN = {*variables.PARSERS, *variables.SECRET_PARSERS}


def test_the_reference_has_one_row_for_each_variable():
    rows = re.findall(r"^\| `keel_(\w+)` \|", (ROOT / "docs/variables.md").read_text(), re.MULTILINE)
    assert sorted(rows) == sorted(KNOWN)


def test_roles_messages_and_pages_name_only_variables_that_exist():
    paths = [*ROOT.glob("roles/**/*.yml"), *ROOT.glob("plugins/**/*.py"), *ROOT.glob("docs/*.md")]
    named = {name for path in paths for name in re.findall(r"\bkeel_([a-z_]+[a-z])\b", path.read_text())}
    assert named - KNOWN == set()


def test_the_documented_defaults_are_the_real_ones():
    cells = dict(re.findall(r"^\| `keel_(\w+)` \|([^|]*)\|", (ROOT / "docs/variables.md").read_text(), re.MULTILINE))
    real = {
        **roles.GROUP_VARIABLES,
        **formats.plain(settings.NodeSettings()),
        **formats.plain(settings.ClusterSettings()),
        **{f"{product}_version": version for product, version in formats.plain(settings.Versions()).items()},
    }
    for name, value in real.items():
        shown = re.findall(r"`(.+?)`", cells[name])
        assert [variables.PARSERS[name](word) for word in shown] == ([value] if value else []), name


def test_links_between_the_pages_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.+)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^-\w ]", "", each).replace(" ", "-") for each in headings], (
                    page.name,
                    anchor,
                )
