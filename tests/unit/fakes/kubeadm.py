"""kubeadm's components on a machine. Each runs for as long as its manifest or its unit is in place."""

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import UnreachableError

from . import etcd
from .kube import FakeKube

MANIFESTS = "/etc/kubernetes/manifests"
_PODS = {units.APISERVER: "kube-apiserver", units.DATASTORE: "etcd"}


class FakeKubeadm:
    def __init__(self, machine):
        self._machine = machine
        # The services, and the certificates that they use, by our names.
        self.services, self.files = {}, {}
        # What `systemctl show` and other commands print.
        self.units, self.outputs = {}, {}

    def service(self, name):
        if name not in self.services or not self._machine.is_on:
            return None
        disk = self._machine.disk
        if name in _PODS and f"{name}.service" not in self.units:
            return self.services[name] if disk.exists(f"{MANIFESTS}/{_PODS[name]}.yaml") else None
        return None if disk.link_target(f"{layout.UNITS}/{name}.service") else self.services[name]

    def unit(self, name):
        return self.units.get(name, "ActiveState=inactive\n")

    def output(self, *command):
        return self.outputs.get(command[-1], "")

    def api(self, url, authorities, pem):
        return FakeKube(self._machine, "kubelet")

    def etcd_peers(self, authorities, pem):
        if not etcd.serves(own := self._machine.service(units.DATASTORE)):
            raise UnreachableError("127.0.0.1:2379 did not answer")
        return [each.peer_url for each in own.data.state.members.values()]
