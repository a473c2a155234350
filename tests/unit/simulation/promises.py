"""What must hold after every move."""

import functools
import json

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import datastore
from fakes import etcd, kube, tls
from fakes.cluster import TOKEN

_COUNTER = "/registry/configmaps/default/counter"


@functools.lru_cache(maxsize=64)
def _identity(text):
    found = json.loads(text or "{}")
    return found.get("cluster_id"), found.get("epoch")


class Promises:
    def __init__(self, cluster):
        self._cluster, self._world = cluster, cluster.world
        # By etcd cluster: the last number that a client was told is stored.
        self.acknowledged = {}
        # Whether the operation, and whatever has befallen the machines, leave no excuse for a pause.
        self.must_serve = False
        # By etcd cluster: the newest minor version as which an API server has served, and so written, its data.
        self._stored_as = {}

    def write(self):
        """A client of the cluster counts."""
        for server in self._cluster.serving(units.APISERVER)[:1]:
            cluster = kube.datastore_of(server)[0].cluster
            try:
                kube.Api(server).save(_COUNTER, {"metadata": {}, "count": self._world.now})
            except KeelError:
                return
            self.acknowledged[cluster] = self._world.now

    @staticmethod
    def count_in(data):
        entry = data.state.keys.get(_COUNTER)
        return json.loads(entry.value)["count"] if entry else 0

    def _one_cluster(self):
        ids = {_identity(each.disk.read(layout.IDENTITY))[0] for each in self._world.machines.values()}
        assert len(ids - {None}) <= 1, "One inventory has become two clusters."

    def _nothing_lost(self, members, servers):
        for member in members:
            data, name = member.data, member.machine.name
            assert not data.forgot_its_votes, f"{name} votes again under its old id, without its data."
            assert self.count_in(data) >= self.acknowledged.get(data.cluster, 0), f"{name} lacks an acknowledged write."
        for server in servers:
            stored = kube.datastore_of(server)[0].state.keys
            needed = {kube.key_of(stored[key].value) for key in stored if key.startswith("/registry/secrets/")}
            assert needed <= set(kube.encryption_keys(server)), (
                f"{server.machine.name} has dropped a key that is needed."
            )

    def _no_old_binaries(self, servers):
        for server in sorted(servers, key=kube.runs_as, reverse=True):
            cluster = kube.datastore_of(server)[0].cluster
            stored = self._stored_as[cluster] = max(self._stored_as.get(cluster, 0), kube.runs_as(server))
            assert int(server.version.split(".")[1]) >= stored, (
                f"{server.machine.name} runs {server.version} on data that 1.{stored} has written."
            )

    def _members_trust_each_other(self, data):
        """A node that is down, or of an epoch that has ended, catches up later."""
        names = [key.removeprefix(datastore.MEMBERS) for key in data.state.keys if key.startswith(datastore.MEMBERS)]
        epoch = json.loads(data.state.keys[datastore.RECORD].value)["epoch"]

        def running(unit):
            services = (self._world.machines[name].service(unit) for name in names)
            return [each for each in services if each and each.trust.epoch == epoch]

        for member in running(units.DATASTORE):
            for other in running(units.DATASTORE):
                assert etcd.trusts(member, other.machine, "etcd"), f"{member.machine.name} rejects a peer."
        for server in running(units.APISERVER):
            for kubelet in running(units.KUBELET):
                pair = f"{server.machine.name} and the kubelet of {kubelet.machine.name}"
                assert kube.accepts(server, kubelet.files.get, "kubelet"), f"{pair} do not trust each other."
                serving = kubelet.files["pki/kubelet-serving.crt"]
                assert tls.verifies(serving, server.files["pki/server-ca.crt"]), f"{pair} do not trust each other."
            for other in running(units.APISERVER):
                signer = other.trust.signer("service_account").public
                assert signer in server.files["pki/service-account.pub"], f"{server.machine.name} rejects new tokens."

    def check(self):
        members, servers = self._cluster.serving(units.DATASTORE), self._cluster.serving(units.APISERVER)
        self._one_cluster()
        self._nothing_lost(members, servers)
        self._no_old_binaries(servers)
        if members and datastore.RECORD in members[-1].data.state.keys:
            self._members_trust_each_other(members[-1].data)
        assert servers or not self.must_serve, "No API server answers, though no machine has failed."

    @staticmethod
    def check_secrecy(module, said):
        # The action plugins refuse to return these without no_log.
        if module != "credentials" and not (module == "restore" and set(said.values) == {"memories"}):
            assert TOKEN not in str(said) and "PRIVATE KEY" not in str(said), f"{module} has shown a secret."

    def check_agents_hold_no_secret(self):
        record = self._cluster.record
        secrets = [key.secret for keys in record.keys.values() for key in keys]
        for name in (name for name, roles in self._cluster.inventory.items() if roles == "agent"):
            text = str(self._cluster[name].disk.read_tree(layout.CURRENT))
            assert not any(repr(secret)[1:-1] in text for secret in secrets), f"{name} holds a secret of the cluster."
