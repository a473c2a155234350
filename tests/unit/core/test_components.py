"""A component is one file and an entry in the catalog; all else follows from that."""

import ast
import graphlib
import json
import shutil
import subprocess
import sys

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import catalog, units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components.units import HealthCheck
from builders import REPOSITORY

CORE = REPOSITORY / "plugins/module_utils/_core"
EXPORTER = """
from ...model import roles
from ...pki.leaf import Leaf
from ..component import Component, HealthCheck, Stage, Unit

COMPONENT = Component(
    "exporter",
    runs_on=roles.has_etcd,
    stage=Stage.API,
    unit=lambda spec: Unit("An exporter", ("/usr/bin/exporter",), reads=("exporter.conf",)),
    health=HealthCheck("http://127.0.0.1:9100/"),
    disruptive=True,
    files=lambda spec, certificates: {"exporter.conf": f"listen {spec.node.ip}"},
    secret_files=("exporter.conf",),
    leaves=lambda node, settings: [Leaf("exporter", "client", "exporter")],
    ports=(9100,),
    packages=("exporter-package",),
    binaries={"etcd": ("exporter-tool",)},
)
"""
DESCRIBE = """
import json, sys
from _core.components import needs, render, units
from _core.components.node_spec import HostFacts, NodeSpec
from _core.model.record import PARTS, Key, Record
from _core.model.state import NodeConfig, Peer, ServerList
from _core.pki import leaves

node = Peer("n1", "192.0.2.1", (sys.argv[1],))
record = Record("c1", "prod", 1, 1, {part: (Key(part),) for part in PARTS})
names = [leaf.name for leaf in leaves.of(node, record.settings)]
certificates = {f"pki/{name}.{ending}": "" for name in names for ending in ("crt", "key")}
revision = render.render(NodeSpec(node, NodeConfig(), record, ServerList(), HostFacts()), certificates)
json.dump({
    "node": {
        "units": [units.names(node, record.settings), revision.units],
        "files": revision.files,
        "leaves": names,
        "ports": sorted(needs.ports(node.roles)),
        "packages": needs.packages(node.roles, {}),
        "binaries": [binary.path for binary in needs.binaries(node.roles, record.versions, {})],
    },
    "stages": units.STAGES,
    "disruptive": sorted(units.DISRUPTIVE),
    "every_package": needs.EVERY_PACKAGE,
    "health_url": units.health("exporter").url,
    "secret": render.is_secret("exporter.conf"),
}, sys.stdout)
"""


@pytest.fixture(scope="module")
def with_exporter(tmp_path_factory):
    """Describes a node of one role, from a copy of the source that has one more component."""
    root = tmp_path_factory.mktemp("source")
    shutil.copytree(CORE, root / "_core", ignore=shutil.ignore_patterns("__pycache__"))
    (root / "_core/components/services/exporter.py").write_text(EXPORTER)
    listing = root / "_core/components/catalog.py"
    entry = "from .services import exporter\nCOMPONENTS = (exporter.COMPONENT,"
    listing.write_text(listing.read_text().replace("COMPONENTS = (", entry))
    return lambda role: json.loads(subprocess.check_output([sys.executable, "-c", DESCRIBE, role], cwd=root))


def test_a_new_component_reaches_the_render_needs_leaves_and_stages(with_exporter):
    found = with_exporter("etcd")
    node = found["node"]
    assert node["units"] == [["boot", "lb", "etcd", "join", "exporter", "sync"]] * 2
    assert 'ExecStart="/usr/bin/exporter"' in node["files"]["units/kubekeel-exporter.service"]
    assert node["files"]["exporter.conf"] == "listen 192.0.2.1"
    assert "exporter" in node["leaves"]
    assert 9100 in node["ports"]
    assert "exporter-package" in set(node["packages"]) & set(found["every_package"])
    assert [path for path in node["binaries"] if path.startswith("/opt/kubekeel/etcd/") and "exporter-tool" in path]
    assert found["stages"][1] == ["exporter", "apiserver"]
    assert "exporter" in found["disruptive"]
    assert (found["health_url"], found["secret"]) == ("http://127.0.0.1:9100/", True)


def test_it_leaves_no_trace_on_a_node_that_does_not_run_it(with_exporter):
    node = with_exporter("worker")["node"]
    assert "kubelet" in node["leaves"]
    assert "exporter" not in json.dumps(node)
    assert 9100 not in node["ports"]


def test_every_file_in_services_is_in_the_catalog_under_a_name_of_its_own():
    files = {path.stem for path in (CORE / "components/services").glob("[!_]*.py")}
    assert files == {each.unit.__module__.rpartition(".")[2] for each in catalog.COMPONENTS}
    assert len(catalog.BY_NAME) == len(catalog.COMPONENTS)


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("boot", HealthCheck()),
        ("lb", HealthCheck(balancer=True)),
        ("containerd", HealthCheck(socket="/run/containerd/containerd.sock")),
        ("etcd", HealthCheck("http://127.0.0.1:2381/health?exclude=NOSPACE", needs_cluster=True)),
        ("join", HealthCheck("https://127.0.0.1:9345/v1/ca")),
        ("apiserver", HealthCheck("https://127.0.0.1:6443/readyz", needs_cluster=True)),
        ("controller-manager", HealthCheck("https://127.0.0.1:10257/healthz")),
        ("scheduler", HealthCheck("https://127.0.0.1:10259/healthz")),
        ("kubelet", HealthCheck("http://127.0.0.1:10248/healthz")),
        ("proxy", HealthCheck("http://127.0.0.1:10256/livez", needs_cluster=True)),
        ("vip", HealthCheck(must_settle=True)),
        ("sync", HealthCheck(must_settle=True)),
    ],
)
def test_health_checks(name, check):
    assert units.health(name) == check


def imported_files(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            candidates = (base, *(base / alias.name for alias in node.names))
            yield from (each.with_suffix(".py") for each in candidates if each.with_suffix(".py").exists())


def test_the_core_has_no_import_cycle():
    graph = {path: set(imported_files(path)) for path in CORE.rglob("*.py")}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index(CORE / "components/catalog.py") < order.index(CORE / "pki/leaves.py")
