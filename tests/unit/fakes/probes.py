"""Binaries that take every setting but those that a test names, and serve what the fake API server does."""

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.removed_apis import Stored
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import kube_kinds
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.probes import Attempt


class FakeProbes:
    def __init__(self, machine):
        self._machine, self.commands = machine, []
        # A binary exits if its command line and kubelet's file hold all words of an entry. It names the last.
        self.rejected = []
        # The new API server neither serves nor reads these API versions.
        self.removed = set()

    def attempt(self, probe, samples=None):
        self._machine.world.check_alive()
        assert self._machine.disk.exists(probe.command[0]), probe.command[0]
        self.commands.append(probe.command)
        config = probe.files["/etc/kubekeel/current/kubelet.json"] if probe.component == "kubelet" else ""
        text = " ".join((*probe.command, config))
        for words in self.rejected:
            if all(word in text for word in words):
                return Attempt(f"it does not know {words[-1]}")
        if samples is None:
            return Attempt()
        served = kube_kinds.built_in(self._machine.host.kube)[0]
        stored = (
            Stored(each.api_version, each.kind, each.count, each.key, each.api_version not in self.removed)
            for each in samples
        )
        return Attempt("", tuple(each for each in served if each.api_version not in self.removed), tuple(stored))
