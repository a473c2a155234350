"""What an operator sets out to do: the runs, and how to tell that it is done."""

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import ROTATED_BY_DEFAULT
from fakes import kube


class Operation:
    # About how many writes it takes, and whether the API must answer throughout.
    writes, keeps_serving = 900, True
    # Whether its host may lose its etcd data, and whether another run may overlap it.
    survives_lost_data, tolerates_company = True, True

    def __init__(self, cluster, promises):
        self.cluster, self.promises, self.random = cluster, promises, cluster.world.random

    def __str__(self):
        return type(self).__name__

    def run(self):
        self.cluster.run().site()

    def mend(self, message):
        """Does what the message of a failed run advises."""
        self.cluster.run().site()


class Found(Operation):
    writes, keeps_serving, survives_lost_data = 1500, False, False

    def check(self):
        assert self.cluster.record.epoch == 1


class Grow(Operation):
    writes = 500

    def __init__(self, cluster, promises):
        super().__init__(cluster, promises)
        roles = self.random.choice(sorted(set(cluster.inventory.values())))
        self.name = f"n{len(cluster.world.machines)}"
        cluster.add(self.name, roles)

    def check(self):
        assert self.cluster.state(self.name).identity.complete


class Reconfigure(Operation):
    def __init__(self, cluster, promises):
        super().__init__(cluster, promises)
        self.value = str(cluster.world.new_id())
        self.unit, name = self.random.choice([(units.DATASTORE, "etcd_args"), (units.APISERVER, "apiserver_args")])
        cluster.settings.update({name: {"mark": self.value}, "tls_sans": f"api{self.value}.example.com"})

    def check(self):
        assert all(f"--mark={self.value}" in each.text for each in self.cluster.serving(self.unit))
        assert self.cluster.record.settings.tls_sans == (f"api{self.value}.example.com",)


class Rotate(Operation):
    writes = 3500

    def __init__(self, cluster, promises):
        super().__init__(cluster, promises)
        choices = [ROTATED_BY_DEFAULT, ("etcd",), ("server", "client"), ("encryption",), ("encryption",), ("token",)]
        self.parts, self.before = list(self.random.choice(choices)), cluster.record
        self.id = f"r{cluster.world.new_id()}"
        if "token" in self.parts:
            cluster.settings["token"] = None
        cluster.create("Secret", f"of-{self.id}")
        if self.random.random() < 0.5:
            # As when a namespace is finalised by force.
            namespace = cluster.create("Namespace", "gone")
            cluster.create("Secret", "gone/orphan")
            cluster.api.send("DELETE", namespace)

    def __str__(self):
        return f"Rotate {self.parts}"

    def run(self):
        self.cluster.run().rotate(parts=self.parts, id=self.id)

    def mend(self, message):
        super().mend(message)
        if "kubectl create namespace gone" in message:
            self.cluster.create("Namespace", "gone")

    def check(self):
        record = self.cluster.record
        assert (record.rotation.step, record.finished_rotations.count(self.id)) == ("", 1)
        replaced = {part for part, keys in record.keys.items() if keys != self.before.keys[part]}
        assert replaced == set(self.parts)
        assert kube.Api(self.cluster.serving(units.APISERVER)[0]).load(f"/registry/secrets/default/of-{self.id}")


class Remove(Operation):
    survives_lost_data, tolerates_company = False, False

    def __init__(self, cluster, promises):
        super().__init__(cluster, promises)
        kinds = list(cluster.inventory.values())
        self.name = self.random.choice(
            [name for name, roles in cluster.inventory.items() if roles == "agent" or kinds.count(roles) > 1] or [None]
        )

    def __str__(self):
        return f"Remove {self.name}"

    def run(self):
        if self.name:
            self.cluster.run().remove_node(self.name)

    def mend(self, message):
        pass

    def check(self):
        if self.name:
            assert self.cluster.state(self.name) is None
            assert self.name not in self.cluster.members
            del self.cluster.inventory[self.name]


class Restore(Operation):
    keeps_serving, survives_lost_data, tolerates_company = False, False, False

    def __init__(self, cluster, promises):
        super().__init__(cluster, promises)
        self.kept, self.before = cluster.create("Secret", f"kept-{cluster.world.new_id()}"), cluster.record
        self.snapshot = cluster.run().snapshot()
        self.undone = cluster.create("Secret", f"undone-{cluster.world.new_id()}")

    def run(self):
        self.cluster.run(token=self.before.keys["token"][-1].secret).restore(self.snapshot)

    def mend(self, message):
        pass

    def check(self):
        assert self.cluster.record.epoch > self.before.epoch
        assert self.cluster.api.get(self.kept)
        assert self.cluster.api.get(self.undone) is None
