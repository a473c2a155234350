"""What a machine's containerd stores. It is gone once its database has been deleted."""

from dataclasses import replace

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.leftovers import Contents

DATABASE = f"{layout.CONTAINERD_DATA}/io.containerd.metadata.v1.bolt/meta.db"


class FakeContainerStore:
    def __init__(self, machine):
        self._machine, self._held = machine, Contents()

    @property
    def held(self):
        return self._held if self._machine.disk.exists(DATABASE) else Contents()

    def fill(self, contents):
        self._machine.disk.put(DATABASE)
        self._held = contents

    def contents(self):
        if not self._machine.service(units.CONTAINERD):
            raise KeelError("`ctr` failed: connection refused")
        return self.held

    def remove_pods(self):
        self._held = replace(self.contents(), pod_containers=())
        self._machine.world.wrote("containerd")

    def remove_images(self, names):
        self._held = replace(self.held, images=tuple(each for each in self.contents().images if each.name not in names))
        self._machine.world.wrote("containerd")

    def stop(self):
        self._machine.systemd.act("stop", [units.service(units.CONTAINERD)])
