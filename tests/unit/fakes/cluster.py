"""A fake cluster as an operator meets it."""

import functools
import pickle

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import datastore
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import kube as real_kube
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import node_files
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps import fetching

from . import etcd, kube
from .machine import Machine
from .playbooks import Run
from .world import World

TOKEN = "correct-horse-battery-staple"
STACKED = "s1=server s2=server s3=server a1=agent"
SINGLE = "s1=server a1=agent"
SPLIT = "e1=etcd e2=etcd e3=etcd c1=control_plane c2=control_plane a1=agent"


class Cluster:
    def __init__(self, hosts, **settings):
        """Its hosts are blank until `site` has run."""
        self.world, self.inventory = World(), {}
        # Called with each module's name and outcome.
        self.after_task = None
        self.settings = {"cluster_name": "prod", "kubernetes_version": "1.33.4", "token": TOKEN, **settings}
        for entry in hosts.split():
            self.add(*entry.split("="))

    def __getitem__(self, name):
        return self.world.machines[name]

    def add(self, name, roles):
        self.inventory[name] = roles
        return Machine(self.world, name)

    def run(self, **arguments):
        return Run(self.world, self.inventory, self.after_task, **{**self.settings, **arguments})

    def settle(self, seconds=12):
        """Long enough for each sync service to have two turns."""
        self.world.sleep(seconds)
        self.world.finish_background()

    def serving(self, name):
        """The running etcd members or API servers that answer."""
        serves = etcd.serves if name == units.DATASTORE else kube.datastore_of
        return [each for each in (machine.service(name) for machine in self.world.machines.values()) if serves(each)]

    @property
    def api(self):
        return self.serving(units.APISERVER)[0].machine.host.kube

    @property
    def etcd(self):
        return self.serving(units.DATASTORE)[0].machine.host.etcd.connect([datastore.LOCAL])

    @property
    def members(self):
        """etcd's, by name."""
        return {each.name: each for each in etcd.majority(self.serving(units.DATASTORE)[0])[0].state.members.values()}

    @property
    def record(self):
        with fetching.cluster(self.serving(units.DATASTORE)[0].machine.host) as (_, _store, view):
            return view.record

    def state(self, name):
        return node_files.load(self[name].host)

    def ready_nodes(self):
        return {node["metadata"]["name"] for node in self.api.items(real_kube.NODES) if real_kube.is_ready(node)}

    def cordoned(self):
        return {
            node["metadata"]["name"] for node in self.api.items(real_kube.NODES) if node["spec"].get("unschedulable")
        }

    @property
    def lock_holder(self):
        return "".join(entry.value for entry in self.etcd.read(datastore.LOCK).values())

    def forget_export(self):
        """As in a cluster whose generated token an earlier release has written nowhere."""
        self.etcd.write(dict.fromkeys(self.etcd.read(datastore.EXPORTED_TOKENS)))
        self.world.token_files.clear()
        return self

    def give_lock_to(self, holder):
        """As when its lease has run out, and another run has taken it."""
        for entry in self.etcd.read(datastore.LOCK).values():
            self.etcd.revoke(entry.lease)
        self.etcd.write({datastore.LOCK: holder}, lease=self.etcd.grant(3600))

    def pod(self, name, node, owner=None, **fields):
        owners = [{"kind": owner, "controller": True}] if owner else []
        metadata = {"uid": f"uid-{self.world.new_id()}", "ownerReferences": owners, **fields.pop("metadata", {})}
        return self.create("Pod", name, metadata=metadata, spec={"nodeName": node, **fields.pop("spec", {})}, **fields)

    def create(self, kind, name, *, annotation=None, **fields):
        """`name` may be NAMESPACE/NAME. Returns the object's path."""
        space, _, name = name.rpartition("/")
        metadata = {"name": name, **({"namespace": space or "default"} if kind != "Namespace" else {})}
        metadata |= {"annotations": {annotation: ""}} if annotation else {}
        document = {"apiVersion": "v1", "kind": kind, **fields, "metadata": {**metadata, **fields.get("metadata", {})}}
        self.api.send("PATCH", real_kube.path_of(document), document, "apply-patch+yaml")
        return real_kube.path_of(document)


@functools.cache
def _built(hosts, settings):
    cluster = Cluster(hosts, **dict(settings))
    cluster.run().site()
    cluster.settle()
    cluster.world.memo.clear()
    return pickle.dumps(cluster)


def running(hosts=STACKED, **settings):
    """A new copy of a cluster that `site` has built."""
    return pickle.loads(_built(hosts, tuple(settings.items())))
