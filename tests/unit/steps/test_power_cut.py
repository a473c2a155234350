"""What a node does about the files that a power cut has emptied."""

from types import SimpleNamespace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import images
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import pod_start, power_cut

RESULT = "/var/lib/cni/results/kubekeel-1f-eth0"
POD = "/var/lib/kubelet/pods/1-2-3-4-5"
STATE = (
    RESULT,
    "/var/lib/cni/networks/other/10.42.0.7",
    "/var/lib/cni/flannel/1f",
    "/var/lib/kubelet/cpu_manager_state",
    "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint",
    f"{POD}/volumes/kubernetes.io~csi/data/vol_data.json",
)
OVERLAYS = "/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs"
DATABASES = ("/var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db", f"{OVERLAYS}/metadata.db")


def boot_with(machine, files):
    machine.power_off()
    for path, text in files.items():
        machine.disk.put(path, text)
    machine.power_on()
    return {path for path in files if machine.disk.exists(path)}


@pytest.mark.parametrize("text", ["", "\0" * 300, '{"kind": "cniCa', '{"kind": ' + "\0" * 9])
def test_a_boot_drops_what_has_lost_its_content(single, text):
    assert boot_with(single["a1"], dict.fromkeys(STATE, text)) == set()


def test_a_boot_keeps_whole_files_and_all_that_is_a_pods_or_the_operators(single):
    files = {
        **dict.fromkeys(STATE, '{"whole": true}'),
        "/var/lib/cni/networks/other/10.42.0.8": "1f\r\neth0",
        "/var/lib/cni/networks/other/lock": "",
        "/etc/cni/net.d/20-mistyped.conf": '{"name": ',
        f"{POD}/volumes/kubernetes.io~empty-dir/data/vol_data.json": "",
        f"{POD}/volumes/kubernetes.io~csi/data/mount/vol_data.json": "",
        **dict.fromkeys(DATABASES, "pages"),
        f"{OVERLAYS}/snapshots/1/fs/empty": "",
    }
    assert boot_with(single["a1"], {**files, "/etc/cni/net.d/05-emptied.conflist": ""}) == set(files)


@pytest.mark.parametrize("lost", DATABASES)
def test_the_layers_of_an_emptied_database_are_set_aside(single, lost):
    files = {**dict.fromkeys(DATABASES, "pages"), lost: "", f"{OVERLAYS}/snapshots/1/fs/data": "theirs"}
    assert boot_with(single["a1"], files) == set()
    (kept,) = single["a1"].disk.glob(layout.CONTAINERD_DATA, "io.containerd.damaged-*/*/snapshots/1/fs/data")
    assert single["a1"].disk.read(kept) == "theirs"


def test_a_running_node_drops_an_emptied_result_once_nothing_can_be_writing_it(single):
    host = single["a1"].host
    recovery = power_cut.Recovery(host)
    host.disk.put(RESULT, "")
    host.disk.node(RESULT).modified = host.clock.now()
    assert recovery.turn() == []
    single.settle()
    assert recovery.turn() == [f"Deleted {RESULT}, which had lost its content"]
    assert not host.disk.exists(RESULT)


def test_images_are_made_whole_once_for_each_start_of_containerd(single):
    machine = single["a1"]
    machine.disk.put(f"{layout.IMAGES}/pause.tar", "archive")
    single.run().site()
    assert boot_with(machine, {"/unpacked/pause.tar": ""})
    assert images.lost(machine.host)
    recovery = power_cut.Recovery(machine.host)
    assert [recovery.turn(), recovery.turn()] == [["Imported pause.tar again"], []]
    assert (images.lost(machine.host), machine.host.containers.mended) == ([], 1)


def test_status_fails_while_a_node_cannot_start_a_pod(single):
    single["a1"].host.containers.sandbox_fault = "runc is missing"
    assert single.run().status()["problems"] == ["a1: it cannot start a pod: runc is missing"]


def test_status_fails_while_a_pods_result_is_empty(single):
    single["a1"].disk.put(RESULT, "")
    single.settle()
    assert single.run().status()["problems"] == [f"a1: {RESULT} has lost its content, which keeps a pod from starting"]


def test_status_fails_while_kubelet_admits_no_pod(single, monkeypatch):
    conditions = [{"type": "DiskPressure", "status": "True"}, {"type": "PIDPressure", "status": "False"}]
    kubelet = SimpleNamespace(node=lambda name, seconds: {"status": {"conditions": conditions}})
    monkeypatch.setattr(single["a1"].host.kube, "as_kubelet", lambda: kubelet)
    (problem,) = pod_start.check(single["a1"].host, single.state("a1"))
    assert "DiskPressure" in problem.problem
