"""The trial of a pod's sandbox. Every scenario's `site` makes the same calls to a real containerd."""

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import ClusterSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import containers, cri


class Runtime:
    def __init__(self):
        self.sandboxes, self.started, self.failing = set(), 0, set()

    def call(self, method, request):
        if method in self.failing:
            return None
        if method == "RunPodSandbox":
            self.started += 1
            self.sandboxes.add(b"%064d" % self.started)
            return b"\x0a\x40%064d" % self.started
        if method == "RemovePodSandbox":
            self.sandboxes.remove(request[2:])
        # Each has its id and then 200 bytes of another field, so its length takes two bytes.
        listed = (b"\x0a\x8d\x02\x0a\x40" + each + b"\x12\xc8\x01" + bytes(200) for each in self.sandboxes)
        return b"".join(listed) if method == "ListPodSandbox" else b""


@pytest.fixture
def runtime(monkeypatch):
    found = Runtime()
    monkeypatch.setattr(cri, "_call", found.call)
    monkeypatch.setattr(containers, "_logged_error", lambda subject: "as logged")
    return found


def test_a_trial_that_works_leaves_nothing_and_is_not_repeated_at_once(runtime):
    adapter = containers.Containers()
    assert [adapter.trial(ClusterSettings()).fault for _ in range(2)] == ["", ""]
    assert (runtime.started, runtime.sandboxes) == (1, set())


@pytest.mark.parametrize(("method", "left"), [("RunPodSandbox", 0), ("RemovePodSandbox", 1)])
def test_a_trial_fails_for_as_long_as_a_call_does_and_piles_up_nothing(runtime, method, left):
    adapter, runtime.failing = containers.Containers(), {method}
    assert [adapter.trial(ClusterSettings()).fault for _ in range(3)] == ["as logged"] * 3
    assert len(runtime.sandboxes) == left
    runtime.failing = set()
    assert (adapter.trial(ClusterSettings()).fault, runtime.sandboxes) == ("", set())


def test_a_runtime_that_is_not_there_is_a_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "CONTAINERD_SOCKET", str(tmp_path / "none"))
    assert "does not answer" in containers.Containers().trial(ClusterSettings()).fault
