"""docs/variables.md lists exactly the variables that are read, with their defaults, and so do the roles."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import charts, variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import roles, settings

ROOT = Path(__file__).parents[2]
KNOWN = {*variables.PARSERS, *variables.SECRET_PARSERS}
SPECS = """\
---
argument_specs:
  before:
    short_description: Before
  main:
    short_description: Main
{options}
  # About the next entry.
  after:
    options:
      keel_token:
        type: str
"""
OPTIONS = """\
    options:
      keel_pod_cidr:
        type: str

        default: stale
      # About the next option.
      node_defer:
        type: bool
      keel_gone: {type: raw}
"""


def generate(root, *arguments):
    command = [sys.executable, root / "tools/reference.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture
def checkout(tmp_path):
    """An up-to-date copy of what the generator reads and writes."""
    for folder in ("tools", "docs", "roles", "plugins/module_utils/_core"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    assert generate(tmp_path).returncode == 0
    return tmp_path


def test_the_page_and_the_roles_specs_are_up_to_date():
    done = generate(ROOT, "--check")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_stale_table_is_reported_and_rewritten_and_the_prose_is_kept(checkout):
    page = checkout / "docs/variables.md"
    wanted = page.read_text().replace("## Nodes\n", "## Nodes\n\nNew prose.\n")
    stale = wanted.replace("`6h`", "`7h`")
    page.write_text(stale)
    done = generate(checkout, "--check")
    assert (done.returncode, done.stdout.split()[0], page.read_text()) == (1, "docs/variables.md", stale)
    assert generate(checkout).returncode == 0
    assert page.read_text() == wanted


def test_a_missing_heading_is_named(checkout):
    page = checkout / "docs/variables.md"
    page.write_text(page.read_text().replace("## Nodes\n", "## Hosts\n"))
    done = generate(checkout)
    assert done.returncode == 2
    assert done.stderr.startswith("docs/variables.md has no table under '## Nodes'.")


@pytest.mark.parametrize("options", ["", "    options: {}\n", OPTIONS], ids=["none", "empty", "some"])
def test_main_gets_every_variable_but_the_secrets_and_all_else_is_kept(checkout, options):
    path, before = checkout / "roles/node/meta/argument_specs.yml", SPECS.format(options=options)
    path.write_text(before)
    assert generate(checkout).returncode == 0
    text = path.read_text()
    entries = yaml.safe_load(text)["argument_specs"]
    found = entries["main"].pop("options")
    assert entries == {**yaml.safe_load(before)["argument_specs"], "main": {"short_description": "Main"}}
    assert re.findall("#.*", text) == re.findall("#.*", before)
    assert found.pop("node_defer", None) == ({"type": "bool"} if options == OPTIONS else None)
    assert set(found) == {f"keel_{name}" for name in variables.PARSERS}
    assert {(*option, option["type"]) for option in found.values()} == {("description", "type", "raw")}
    assert found["keel_drain_timeout"]["description"].endswith("Default: C(5m).")
    assert max(map(len, text.splitlines())) <= 120
    assert generate(checkout, "--check").returncode == 0


def test_a_role_without_main_is_left_alone(checkout):
    path, text = checkout / "roles/node/meta/argument_specs.yml", SPECS.replace("main", "other").format(options=OPTIONS)
    path.write_text(text)
    assert generate(checkout).returncode == 0
    assert path.read_text() == text


def test_the_reference_has_one_row_for_each_variable():
    rows = re.findall(r"^\| `keel_(\w+)` \|", (ROOT / "docs/variables.md").read_text(), re.MULTILINE)
    assert sorted(rows) == sorted(KNOWN)


def test_roles_messages_and_pages_name_only_variables_that_exist():
    paths = [*ROOT.glob("roles/**/*.yml"), *ROOT.glob("plugins/**/*.py"), *ROOT.glob("docs/*.md")]
    named = {name for path in paths for name in re.findall(r"\bkeel_([a-z_]+[a-z])\b", path.read_text())}
    assert {name for name in named - KNOWN if not charts.is_list(name)} == set()


def test_the_documented_defaults_are_the_real_ones():
    cells = dict(re.findall(r"^\| `keel_(\w+)` \|([^|]*)\|", (ROOT / "docs/variables.md").read_text(), re.MULTILINE))
    real = {
        **roles.GROUP_VARIABLES,
        **formats.plain(settings.NodeSettings()),
        **formats.plain(settings.ClusterSettings()),
        **{f"{product}_version": version for product, version in formats.plain(settings.Versions()).items()},
        "runc_version": settings.runtime_of({"containerd_version": "2.1.9"})["runc_version"],
    }
    for name, value in real.items():
        shown = re.findall(r"`(.+?)`", cells[name])
        assert [variables.PARSERS[name](word) for word in shown] == ([value] if value or value is False else []), name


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
