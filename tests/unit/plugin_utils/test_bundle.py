"""The bundle's logic, with fakes for the download sites, skopeo and Helm. The scenario `bundle` has the real ones."""

import base64
import errno
import hashlib
import json
import subprocess
import tarfile
import types
from pathlib import Path

import pytest
import yaml
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import image_names, releases
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import commands
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux.disk import Disk
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import downloads
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import images
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _artifacts
from ansible_collections.kubekeel.cluster.plugins.plugin_utils._bundle import order, pods, rendering, skopeo
from ansible_collections.kubekeel.cluster.plugins.plugin_utils._bundle.gathering import Gathering
from ansible_collections.kubekeel.cluster.plugins.plugin_utils._bundle.shelf import Shelf
from ansible_collections.kubekeel.cluster.plugins.plugin_utils._run import Run

DIGEST = f"sha256:{'a' * 64}"
STOCK = {releases.DEFAULT.pause_image, releases.DEFAULT.coredns_image}
CHART = {"name": "web", "chart": "web", "repo": "https://charts.example.com", "version": "1.0.0"}


class Outside:
    """`asked` has each request to a source. `faults` maps a part of a request to what it raises or answers."""

    def __init__(self, dest):
        self.dest, self.asked, self.faults, self.logins, self.words = dest, [], {}, [], []

    def _ask(self, request):
        self.asked.append(request)
        fault = next((fault for part, fault in self.faults.items() if part in request), None)
        if isinstance(fault, BaseException):
            raise fault
        return fault

    def download(self, paths, architecture, mirror, _proxy):
        for binary, path in paths.items():
            path.write_text("half")
            self._ask(f"{mirror}/{binary.name} {architecture}")
            path.write_text(f"{binary.name} {binary.version} {architecture}")

    def _skopeo(self, words):
        fault = self._ask(next(word for word in words if word.startswith("docker://")))
        self.logins += [Path(word.partition("=")[2]).read_text() for word in words if "authfile=" in word]
        if "--raw" in words:
            listed = [{"platform": {"os": "linux", "architecture": each}} for each in fault or ("amd64", "arm64")]
            return json.dumps({"manifests": listed})
        folder = Path(next(word for word in words if word.startswith("dir:"))[4:])
        folder.mkdir()
        digests = [hashlib.sha256(content).hexdigest() for content in (b"config", b"layer")]
        for digest, content in zip(digests, (b"config", b"layer"), strict=True):
            (folder / digest).write_bytes(content)
        config, layer = ({"digest": f"sha256:{each}"} for each in digests)
        (folder / "manifest.json").write_text(json.dumps({"config": config, "layers": [layer, layer]}))
        return ""

    def _helm(self, words, stdin):
        if "pull" in words:
            self._ask("helm pull")
            Path(next(word for word in words if word.startswith("--destination="))[14:], "it.tgz").write_text("chart")
        values = yaml.safe_load(stdin) or {}
        if "needs" in values and f"--api-versions={values['needs']}" not in words:
            raise KeelError("deploy that API first")
        pod = {"spec": {"containers": [{"image": values.get("upgrade" if "--is-upgrade" in words else "install")}]}}
        return yaml.safe_dump_all([pod, values.get("crd") if "--include-crds" in words else None])

    def attempt(self, *words, stdin="", **_options):
        self.words += words
        try:
            said = self._skopeo(words) if words[0].endswith("skopeo") else self._helm(words, stdin)
        except KeelError as error:
            return subprocess.CompletedProcess(words, 1, "", f'time="now" level=fatal msg="{error}"\n')
        return subprocess.CompletedProcess(words, 0, said, "")

    def bundle(self, hosts=None, play=None, check_mode=False, **variables):
        """A host's group is `agent` if its name starts with a, and otherwise `server`."""
        common = {"keel_bundle_dest": str(self.dest), **{f"keel_{name}": each for name, each in variables.items()}}
        hostvars = {
            name: {**common, **own, "group_names": ["agent" if name[0] == "a" else "server"]}
            for name, own in (hosts or {"s1": {}}).items()
        }
        groups = {group: [name for name in hostvars if name[0] == group[0]] for group in ("server", "agent")}
        seen = {"inventory_hostname": "s1", "hostvars": hostvars, "groups": {**groups, "all": list(hostvars)}}
        run = Run({**hostvars["s1"], **(play or {}), **seen}, types.SimpleNamespace(template=lambda each: each), None)
        self.asked.clear()
        gathering = Gathering(order.read(run), check_mode=check_mode)
        gathering.run()
        return gathering

    def files(self):
        return {str(path.relative_to(self.dest)): path.read_bytes() for path in self.dest.rglob("*") if path.is_file()}

    def images(self, architecture="amd64"):
        found = set()
        for path in _artifacts.images(self.dest, architecture).values():
            with path.open("rb") as stream:
                found.update(images.names_of(stream))
        return found


@pytest.fixture
def outside(tmp_path, monkeypatch):
    found = Outside(tmp_path / "bundle")
    monkeypatch.setattr(downloads, "download", found.download)
    monkeypatch.setattr(commands, "attempt", found.attempt)
    monkeypatch.setattr(skopeo.shutil, "which", lambda name: f"/bin/{name}")
    monkeypatch.setattr(Disk, "sync", lambda *_arguments: None)
    return found


@pytest.mark.parametrize(
    ("written", "full"),
    [
        ("busybox", "docker.io/library/busybox:latest"),
        ("a/b:1", "docker.io/a/b:1"),
        ("index.docker.io/busybox:1", "docker.io/library/busybox:1"),
        ("localhost/a", "localhost/a:latest"),
        ("depot:5000/a/b", "depot:5000/a/b:latest"),
        ("my.app:1", "docker.io/library/my.app:1"),
        (f"quay.io/a:1@{DIGEST}", f"quay.io/a@{DIGEST}"),
    ],
)
def test_names_are_spelt_as_containerd_looks_them_up(written, full):
    assert image_names.in_full(written) == image_names.in_full(full) == full


def test_images_are_found_wherever_a_pod_may_name_them():
    pod = {
        "initContainers": [{"image": "untagged"}, {"image": f"pinned@{DIGEST}"}],
        "containers": [
            {"image": "a:latest", "imagePullPolicy": "Never"},
            {"image": "b:1", "imagePullPolicy": "Always"},
        ],
        "volumes": [{"image": {"reference": "data:1"}}, {"emptyDir": {}}],
    }
    schema = {"properties": {"containers": {"type": "array"}, "image": {"type": "string"}}}
    objects = [
        {"spec": {"job": {"spec": pod}}},
        {"spec": {"image": "quay.io/a/b:1"}},
        {"image": "disks/debian"},
        schema,
    ]
    assert {use.image: use.is_always_pulled for use in pods.uses([*objects, None])} == {
        **dict.fromkeys(("untagged", "b:1"), True),
        **dict.fromkeys((f"pinned@{DIGEST}", "a:latest", "data:1", "quay.io/a/b:1"), False),
    }


def test_each_host_gets_what_its_roles_and_variables_need(outside):
    arm = {"keel_bundle_architectures": "arm64", "keel_pause_image": "own/pause:1", "keel_mirror": "https://arm.test"}
    hosts = {"s1": {"keel_containerd_version": "package"}, "a1": {**arm, "keel_containerd_version": "2.2.0"}}
    outside.bundle(hosts, play={"keel_kubernetes_version": "1.37.3"})
    files = outside.files()
    assert {"etcd/v3.6.16/amd64/etcd", "kubernetes/v1.37.3/arm64/kubelet", "containerd/v2.2.0/arm64/ctr"} < set(files)
    assert [name for name in files if "helm" in name or "arm64/etcd" in name or "amd64/runc" in name] == []
    assert {"https://arm.test/kubelet arm64", "/kubelet amd64"} < set(outside.asked)
    assert outside.images("arm64") == {"docker.io/own/pause:1", releases.of("1.37.3").coredns_image}


def test_an_archive_has_its_name_and_every_part_under_its_digest(outside):
    outside.bundle(bundle_images=[f"app:1@{DIGEST}"])
    (path,) = outside.dest.glob("images/amd64/*app*.tar")
    with tarfile.open(path) as archive:
        (entry,) = json.load(archive.extractfile("index.json"))["manifests"]
        blobs = {name: archive.extractfile(name).read() for name in archive.getnames() if name.startswith("blobs/")}
    assert entry["annotations"] == {"io.containerd.image.name": f"docker.io/library/app@{DIGEST}"}
    assert [f"blobs/sha256/{hashlib.sha256(each).hexdigest()}" for each in blobs.values()] == list(blobs)
    assert (len(blobs), len(blobs[f"blobs/{entry['digest'].replace(':', '/')}"])) == (3, entry["size"])


def test_charts_bring_the_images_of_an_installation_and_of_an_upgrade(outside):
    charts = [{**CHART, "values": {"install": "a:latest", "upgrade": "b:1"}}, {"name": "old", "state": "absent"}]
    (warning,) = outside.bundle(charts_mine=charts).warnings
    assert outside.images() - STOCK == {"docker.io/library/a:latest", "docker.io/library/b:1"}
    assert {"charts/web-1.0.0.tgz", f"helm/v{releases.HELM}/amd64/helm"} < set(outside.files())
    assert warning.startswith("a:latest in the release default/web is pulled at each start")


def test_a_chart_sees_the_apis_that_an_earlier_one_defines(outside):
    spec = {"group": "a.test", "names": {"kind": "Monitor"}, "versions": [{"name": "v1", "image": "a.test/default:1"}]}
    first = {**CHART, "name": "first", "values": {"crd": {"kind": "CustomResourceDefinition", "spec": spec}}}
    second = {**CHART, "values": {"needs": "a.test/v1/Monitor", "install": "b:1"}}
    with pytest.raises(KeelError, match="deploy that API first"):
        outside.bundle(charts=[second, first])
    outside.bundle(charts=[first, second])
    assert outside.images() - STOCK == {"docker.io/library/b:1"}


def test_check_mode_lists_what_a_run_fetches_and_a_second_run_asks_nobody(outside):
    listed = outside.bundle(check_mode=True, bundle_images="app:1").changes
    assert (outside.asked, outside.dest.exists()) == ([], False)
    assert outside.bundle(bundle_images="app:1").changes == listed
    outside.faults["crictl"] = downloads.MissingError("404")
    outside.bundle(kubernetes_version="1.37.3", charts=[CHART])
    before = outside.files()
    again = outside.bundle(kubernetes_version="1.37.3", charts=[CHART])
    assert (again.changes, outside.asked, outside.files()) == ([], [], before)
    assert "kubernetes/v1.36.7/amd64/kubelet" in before
    assert "kubernetes/v1.36.7/amd64/kubelet" in again.summary()[-1]


@pytest.mark.parametrize("part", ["kubelet", "helm pull", "coredns"])
@pytest.mark.parametrize(
    ("fault", "said"),
    [(KeelError("it is down"), "it is down"), (OSError(errno.ENOSPC, "No space"), "No space.*MiB free")],
)
def test_a_failed_run_leaves_no_half_file_and_the_next_goes_on(outside, part, fault, said):
    outside.faults[part] = fault
    with pytest.raises(KeelError, match=said):
        outside.bundle(charts=[CHART])
    first = outside.files()
    assert b"half" not in first.values()
    outside.faults.clear()
    changes = outside.bundle(charts=[CHART]).changes
    assert first.items() < outside.files().items()
    assert len(outside.files()) - len(first) == 2 * len(changes)


@pytest.mark.parametrize("pattern", ["kubernetes/*/*/kubelet", "charts/*.tgz", "images/*/*pause*.tar"])
def test_a_damaged_file_is_refused_when_used_and_fetched_again(outside, pattern):
    outside.bundle(charts=[CHART])
    before, (path,) = outside.files(), outside.dest.glob(pattern)
    path.write_bytes(path.read_bytes()[:3])
    with pytest.raises(KeelError, match="cut short or altered"):
        _artifacts.checksum(path)
    (change,) = outside.bundle(charts=[CHART]).changes
    assert (change.endswith("since it is damaged"), outside.files()) == (True, before)


def test_an_archive_that_was_not_copied_is_missed(outside):
    outside.bundle()
    next(outside.dest.glob("images/*/*pause*.tar")).unlink()
    with pytest.raises(KeelError, match=r"lacks registry\.k8s\.io_pause"):
        outside.images()


def test_an_archive_of_the_operators_stands_for_its_image(outside):
    outside.bundle(bundle_images="app:1")
    (path,) = outside.dest.glob("images/amd64/*app*.tar")
    path.rename(path.with_name("mine.tar"))
    _artifacts.checksum_file(path).unlink()
    assert (
        "no checksum, and were left as they are: images/amd64/mine.tar"
        in outside.bundle(bundle_images="app:1").summary()[-1]
    )
    assert outside.asked == []


def test_an_application_may_lack_one_of_the_architectures(outside):
    outside.faults["app"] = ["amd64"]
    for is_first in (True, False):
        (warning,) = outside.bundle(bundle_architectures="amd64,arm64", bundle_images="app:1").warnings
        assert (bool(outside.asked), "app:1 is not made for arm64" in warning) == (is_first, True)
    assert (outside.images("arm64"), len(outside.images())) == (STOCK, 3)


@pytest.mark.parametrize(("part", "has"), [("pause", "amd64"), ("app", "s390x")])
def test_an_image_that_leaves_a_node_or_every_node_without_it_fails(outside, part, has):
    outside.faults[part] = [has]
    with pytest.raises(KeelError, match=f"not complete.*\n.*{part}.* is not made for .*arm64"):
        outside.bundle(bundle_architectures="amd64,arm64", bundle_images="app:1")


def test_a_mirror_comes_first_and_a_login_goes_only_to_its_own_registry(outside):
    outside.faults["mirror.test"] = KeelError("manifest unknown")
    auth = {"docker.io": {"username": "me", "password": "very secret"}}
    outside.bundle(bundle_images="app:1", registry_mirrors={"docker.io": "mirror.test"}, registry_auth=auth)
    assert outside.asked[-3:] == [f"docker://{each}/library/app:1" for each in ("mirror.test", *["docker.io"] * 2)]
    encoded = base64.b64encode(b"me:very secret").decode()
    assert list(map(json.loads, outside.logins)) == [{"auths": {"docker.io": {"auth": encoded}}}] * 2
    assert [each for each in ("very secret", encoded) if each in str([outside.words, outside.files()])] == []


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"bundle_dest": ""}, "keel_bundle_dest is not set"),
        ({"bundle_dest": __file__}, "is a file"),
        ({"bundle_dest": str(Path(__file__).parent)}, "is no bundle, and holds other things"),
        ({"bundle_image": "a:1"}, "Did you mean keel_bundle_images"),
        ({"bundle_architectures": "mips"}, "keel_bundle_architectures"),
        ({"charts": [{**CHART, "version": "^1.0"}]}, "no exact version"),
        ({"charts": [CHART, {**CHART, "name": "other", "repo": "https://other.test"}]}, "two sources"),
    ],
)
def test_bad_input_is_refused_before_anything_is_fetched(outside, variables, said):
    with pytest.raises(KeelError, match=said):
        outside.bundle(**variables)
    assert (outside.asked, outside.dest.exists()) == ([], False)


@pytest.mark.parametrize("tool", ["skopeo", "helm"])
def test_a_missing_tool_is_named(outside, monkeypatch, tool):
    monkeypatch.setattr(skopeo.shutil, "which", lambda name: None if name == tool else name)
    monkeypatch.setattr(rendering.platform, "system", lambda: "Darwin")
    with pytest.raises(KeelError, match=f"needs {tool} on the controller"):
        outside.bundle(charts=[CHART])
    assert outside.asked == []


def test_two_runs_do_not_share_a_directory(outside):
    with Shelf(outside.dest).opened(), pytest.raises(KeelError, match="Another run"):
        outside.bundle()
