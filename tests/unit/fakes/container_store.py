"""What a machine's containerd stores. It is gone once its database has been deleted."""

from dataclasses import replace

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.leftovers import Contents, Image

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

    def _connect(self):
        if not self._machine.service(units.CONTAINERD):
            raise KeelError("`ctr` failed: connection refused")

    def contents(self):
        self._connect()
        containers = self._machine.host.containers
        imported = (Image(name, name, containers.arrived[name], True) for name in containers.imported)
        return replace(self.held, images=(*self.held.images, *imported))

    def remove_pods(self):
        self._connect()
        self._held = replace(self.held, pod_containers=())
        self._machine.world.wrote("containerd")

    def remove_images(self, names):
        containers, left = self._machine.host.containers, {each.name for each in self.contents().images} - set(names)
        self._held = replace(self.held, images=tuple(each for each in self.held.images if each.name in left))
        containers.imported = [name for name in containers.imported if name in left]
        self._machine.world.wrote("containerd")

    def stop(self):
        self._machine.systemd.act("stop", [units.service(units.CONTAINERD)])
