"""A controller that reaches no host gathers a bundle, and a host that reaches no source installs from it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from sources import Sources, name_in

from harness import addons, lab, leaks, upstream, wait_for
from harness.cluster import block, changed, words
from keellab import layout

KINDS = ("repository", "oci", "url", "local")


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def dest(cluster):
    return cluster.directory / "the bundle"


@pytest.fixture(scope="module")
def sources(depot, tmp_path_factory):
    return Sources(tmp_path_factory.mktemp("sources"), depot)


@pytest.fixture(scope="module")
def digest(cluster, depot, sources):
    """Publishes everything, sets the inventory's variables, and returns the digest that a chart names."""
    for name in ("pause", "coredns"):
        sources.push_archive(sources.images / f"{name}.tar")
    for path in ("library/short:1", "manifest:1", "extra:1", *(f"{kind}-hook:1" for kind in KINDS)):
        sources.push_archive(sources.images / "busybox.tar", path)
    found = sources.push_list("listed:1")
    folders = {kind: sources.chart(kind) for kind in KINDS}
    sources.push_chart("oci")
    places = {
        "repository": {"chart": "repository", "repo": f"{sources.mirror}/charts", "version": "1.0.0"},
        "oci": {"chart": "oci://depot:5443/charts/oci", "version": "1.0.0"},
        "url": {"chart": f"{sources.mirror}/charts/url-1.0.0.tgz", "version": "1.0.0"},
        "local": {"chart": str(folders["local"])},
    }
    values = {"first": "short:1", "main": f"lab.local/listed:1@{found}"}
    charts = [
        {"name": kind, **place, "timeout": "90s", "values": {**values, "hook": f"depot:5443/{kind}-hook:1"}}
        for kind, place in places.items()
    ]
    container = {"name": "main", "image": "lab.local/manifest:1", "command": ["sleep", "9999"]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "manifest"}, "spec": {"containers": [container]}}
    containerd, runc = map(upstream.true_version, ("containerd", "runc"))
    upstream.publish(containerd, runc)
    cluster.variables = {
        "keel_containerd_version": containerd,
        "keel_runc_version": runc,
        "keel_bundle_architectures": sources.images.name,
        "keel_bundle_images": ["lab.local/extra:1"],
        "keel_helm_version": next(sources.artifacts.glob("helm/*")).name,
        "keel_charts": charts[:2],
        "keel_charts_more": charts[2:],
        "keel_manifests": [str(cluster.file(pod))],
        "keel_mirror": sources.mirror,
        "keel_http_proxy": depot.proxy,
        "keel_registry_mirrors": {"*": "depot:5443"},
        "keel_registry_cas": {"depot:5443": depot.ca},
        "keel_registry_auth": {"depot:5443": depot.login},
    }
    return found


@pytest.fixture
def bundle(cluster, dest, digest):
    """Any connection to a host would fail."""
    return lambda *options: cluster.play(
        "bundle", *options, keel_bundle_dest=str(dest), ansible_ssh_executable="/bin/false"
    )


def test_check_mode_lists_and_fetches_nothing(bundle, depot, dest):
    output = bundle("--check")
    for part in ("kubelet", "charts/repository-1.0.0.tgz", "lab.local/pause:1", "lab.local/extra:1"):
        assert part in output
    assert (dest.exists(), depot.requests()) == (False, [])


def test_a_killed_run_resumes_and_a_second_one_contacts_nobody(bundle, cluster, depot, dest):
    def has_begun(_output):
        return any(dest.glob("images/*/*.tar"))

    cluster.kill_when("the first image", has_begun, "bundle", keel_bundle_dest=str(dest))
    kept = {path: stamp for path, stamp in stamps(dest).items() if "kubernetes" in path.parts}
    output = bundle("-vvv", "--diff")
    assert "is complete" in output
    leaks.check(output, depot.secrets)
    assert kept
    assert kept.items() <= stamps(dest).items()
    assert not (dest / ".unfinished").exists()
    for path in dest.rglob("*.sha256"):
        subprocess.run(["sha256sum", "--check", "--quiet", path.name], cwd=path.parent, check=True)
    before = stamps(dest), depot.requests()
    assert any("depot:5443" in each for each in before[1]), "skopeo went round the proxy"
    assert changed(bundle()) == set()
    assert (stamps(dest), depot.requests()) == before


def test_a_damaged_file_is_refused_and_then_fetched_again(bundle, cluster, dest):
    # Kubelet must still reach a pod's port 8080, for its probes.
    block("s1", f"ip daddr {layout.SUBNET}.0/24 tcp dport {{ 3128, 5443, {layout.MIRROR_PORT} }} reject")
    (archive,) = dest.glob("images/*/*_extra_*.tar")
    whole = archive.read_bytes()
    archive.write_bytes(whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:])
    assert f"{archive.name} is cut short or altered" in words(cluster.refused("prepare", keel_artifacts_dir=str(dest)))
    assert changed(bundle()) != set()
    assert archive.read_bytes() == whole


def test_a_host_that_reaches_no_source_runs_every_pod(cluster, depot, dest, digest):
    before = depot.requests()
    cluster.play("site", keel_artifacts_dir=str(dest))
    cluster.kubectl("run", "extra", "--image=lab.local/extra:1", "--command", "--", "sleep", "9999")

    def running():
        return {
            pod["metadata"]["name"] for pod in cluster.get("pods", "--field-selector=status.phase=Running")["items"]
        }

    wait_for("every pod to run", lambda: running() == {*KINDS, "manifest", "extra"})
    assert [job["status"].get("succeeded") for job in cluster.get("jobs")["items"]] == [1] * len(KINDS)
    assert "Pulling" not in json.dumps(cluster.get("events", "--all-namespaces"))
    assert depot.requests() == before
    unpinned = 'labels."io.cri-containerd.pinned"!=pinned'
    listed = [
        {name for name in lab.ssh("s1", f"ctr -n k8s.io images list -q {each}").stdout.split() if "/" in name}
        for each in ("", f"'{unpinned}'")
    ]
    assert {f"lab.local/listed@{digest}", "docker.io/library/short:1"} <= listed[0]
    assert listed[1] == set()
    assert changed(cluster.play("site", keel_artifacts_dir=str(dest))) == set()


def test_a_later_run_adds_an_add_on_with_the_image_that_no_object_names(bundle, cluster, dest, sources):
    """The lab has no copy of the add-ons' repositories, so the chart is put into the bundle by hand."""
    theirs = Path(addons.variables()["keel_artifacts_dir"])
    shutil.copy(next(theirs.glob("charts/local-path-provisioner-*.tgz")), dest / "charts")
    for archive in theirs.glob("images/*/*.tar"):
        if "local-path-provisioner" in name_in(archive) or "library/busybox" in name_in(archive):
            sources.push_archive(archive)
    cluster.variables["keel_addons"] = ["storage"]
    bundle()
    cluster.play("site", keel_artifacts_dir=str(dest))
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    pod = {
        "containers": [{"name": "main", "image": "lab.local/extra:1", "command": ["sleep", "9999"]}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    }
    for kind, spec in (("PersistentVolumeClaim", claim), ("Pod", pod)):
        cluster.apply({"apiVersion": "v1", "kind": kind, "metadata": {"name": "data"}, "spec": spec})
    wait_for("the claim to be bound", lambda: cluster.get("pvc", "data")["status"]["phase"] == "Bound")
