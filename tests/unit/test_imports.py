import ast
import json
import re
import subprocess
import sys

import pytest
from builders import REPOSITORY

PLUGINS = REPOSITORY / "plugins"
LAYERS = ["_core", "_host", "_steps", "_node"]

# -S leaves site-packages out. Ansible brings its own module_utils to a host, so that is stood in for.
ON_A_BLANK_HOST = """
import importlib, json, sys, types
sys.modules["ansible.module_utils.basic"] = types.SimpleNamespace(AnsibleModule=None)
module = importlib.import_module("plugins.modules." + sys.argv[1])
request = importlib.import_module("plugins.module_utils._node.requests").handler(sys.argv[1])
"""
DRY_RUN = """
from plugins.module_utils._core import layout
from plugins.module_utils._core.model.survey import Address
from plugins.module_utils._host.host import Host
from plugins.module_utils._steps import executor

layout.IDENTITY = layout.CLAIM = sys.argv[2]
host = Host()
host.system.addresses, host.system.routes = lambda: (Address("192.0.2.1", 24, "eth0"),), tuple
params = {name: option.get("default") for name, option in module.OPTIONS.items()}
step = request(host, {**params, "package": "", **json.loads(sys.argv[3])})
print(*executor.execute(step, check_mode=True).changes, sep="\\n")
"""


def imports(path):
    """The parts of each imported name. Those of a relative import start below plugins/."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = path.relative_to(PLUGINS).parts[: -node.level]
            yield from ([*base, *filter(None, (node.module or "").split(".")), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way_and_never_to_ansible(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    found = [(path.name, name) for path in (PLUGINS / "module_utils" / layer).rglob("*.py") for name in imports(path)]
    assert found
    for file, name in found:
        assert name[0] not in ("ansible", "ansible_collections", "plugin_utils", "modules", "action"), file
        assert name[0] != "module_utils" or name[1] in allowed, file


def test_a_step_reaches_the_world_only_through_its_host_and_knows_nothing_of_check_mode():
    for path in (PLUGINS / "module_utils/_steps").rglob("*.py"):
        assert not {name[0] for name in imports(path)} & {"os", "shutil", "socket", "ssl", "subprocess"}, path.name
        assert not re.search(r"time\.(time|monotonic|sleep)\(|\b(Host|Disk|Clock|Kube|Systemd)\(\)", path.read_text())
        assert path.name == "executor.py" or not re.search("dry_run|check_mode", path.read_text()), path.name


def test_a_module_imports_none_of_our_code_but_the_launcher():
    for path in (*PLUGINS.glob("modules/*.py"), *PLUGINS.glob("module_utils/*.py")):
        ours = [name for name in imports(path) if name[0] in ("module_utils", "plugin_utils")]
        assert ours in ([], [["module_utils", "_module"]], [["module_utils", "_launcher"]]), path.name


def test_the_code_parses_as_python_3_9():
    for path in PLUGINS.rglob("*.py"):
        ast.parse(path.read_text(), path.name, feature_version=(3, 9))


def with_the_standard_library(script, *arguments):
    command = [sys.executable, "-S", "-E", "-c", script, *arguments]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "module", ["node_info", "prepare", "claim", "reset", "credentials", "node_check", "snapshot", "restore", "adoption"]
)
def test_modules_for_blank_hosts_need_no_library(module):
    with_the_standard_library(ON_A_BLANK_HOST, module)


def dry_run(module, tmp_path, **options):
    script = ON_A_BLANK_HOST + DRY_RUN
    return with_the_standard_library(script, module, tmp_path / "missing", json.dumps(options)).splitlines()


@pytest.mark.parametrize(("module", "verb"), [("join", "join"), ("bootstrap", "found")])
def test_a_dry_run_on_a_blank_host_needs_no_library(module, verb, tmp_path):
    told = dry_run(module, tmp_path, roles=["server"], settings={"node_name": "s1"})
    assert told[0] == f"{verb} the cluster as s1 (192.0.2.1)"
    assert "start kubekeel-etcd.service" in told


def test_a_dry_run_lists_manifests_addons_and_charts_without_a_library(tmp_path):
    given = {
        "manifests": [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}],
        "charts": [{"name": "web", "repo": "https://charts.example.com", "chart": "web", "values": {"size": 2}}],
        "addons": {"stated": {"addons": ["ingress"]}, "values": {"ingress": {"logs": {}}}},
    }
    told = dry_run("cluster_config", tmp_path, **{name: json.dumps(each) for name, each in given.items()})
    assert [each.split()[0] for each in told] == ["apply", "apply", "install", "install"]
    assert all(name in line for name, line in zip(("CoreDNS", "shop", "traefik", "web"), told, strict=True))
