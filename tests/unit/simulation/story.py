"""One seed: a cluster, an operation or two under faults, and the operator's reruns."""

import functools

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from fakes import cluster as clusters
from fakes.cluster import Cluster
from fakes.world import Killed

from . import faults, operations, upgrades
from .faults import Faults
from .promises import Promises

_RERUNS = 3
_TOPOLOGIES = (clusters.STACKED,) * 5 + (clusters.SINGLE, clusters.SINGLE, clusters.SPLIT)
_ON_A_RUNNING_CLUSTER = (
    *(operations.Grow, operations.Reconfigure, operations.Rotate, operations.Rotate, operations.Remove),
    *(upgrades.any_kind, operations.Restore),
)


class Story:
    def __init__(self, cluster, log):
        self.cluster, self.world, self.log = cluster, cluster.world, log
        self.promises, self.faults, self._should_serve = Promises(cluster), Faults(cluster, log), False
        self.world.after_write, self.world.after_second = self._after_write, self._after_second
        cluster.after_task = self.promises.check_secrecy

    def _check(self):
        self.promises.must_serve = self._should_serve and not self.faults.hurt
        self.promises.check()

    def _after_write(self, kind):
        self.faults.after_write(kind)
        if kind != "disk":
            self._check()

    def _after_second(self):
        self.faults.mend()
        if self.world.now % 3 == 0:
            self._check()
            self.promises.write()

    def attempt(self, what, job):
        """Returns why it failed, if it did. A module reports these errors; any other is a fault of ours."""
        try:
            job()
        except (KeelError, OSError, Killed) as error:
            self.promises.check_secrecy(what, error)
            self.log.append(f"  {what} failed: {error!r}"[:400])
            return str(error) or "killed"
        return ""

    def _is_highly_available(self):
        return len(self.cluster.serving(units.DATASTORE)) >= 3 and len(self.cluster.serving(units.APISERVER)) >= 2

    def _under_faults(self, operation):
        random = self.world.random
        kinds = [kind for kind in faults.KINDS if operation.survives_lost_data or kind != faults.LOST_DATA]
        first = random.choice(kinds)
        chosen = [first, random.choice([kind for kind in kinds if kind != faults.LOST_DATA])][
            : random.choice([1, 2, 2])
        ]
        for kind in chosen:
            self.faults.arm(kind, operation.writes)
        jobs = [functools.partial(self.attempt, "the run", operation.run)]
        if operation.tolerates_company and random.random() < 0.4:
            other, delay = (
                random.choice([operation.run, lambda: self.cluster.run().site()]),
                random.choice([0, 0, 3, 10]),
            )
            self.log.append(f"  with a second run, {delay} s later")
            jobs.append(lambda: self.world.sleep(delay) or self.attempt("the second run", other))
        self.world.together(jobs)
        self.faults.mend(everything=True)
        self.cluster.settle(20)

    def _rerun(self, operation):
        for _ in range(_RERUNS):
            failure = self.attempt("a rerun", operation.run)
            if not failure:
                return
            self.attempt("the advice", functools.partial(operation.mend, failure))
        raise AssertionError(f"{operation} still fails after {_RERUNS} reruns.")

    def _check_whole(self):
        cluster = self.cluster
        cluster.run().site()
        assert not any(cluster.run().site().changes.values()), "site still finds something to change."
        assert cluster.ready_nodes() == {name for name, roles in cluster.inventory.items() if roles != "etcd"}
        assert set(cluster.members) == {
            name for name, roles in cluster.inventory.items() if roles in ("etcd", "server")
        }
        self.promises.check_agents_hold_no_secret()

    def carry_out(self, operation):
        self.log.append(str(operation))
        self._should_serve = operation.keeps_serving and self._is_highly_available()
        self._under_faults(operation)
        self._rerun(operation)
        self.cluster.settle(2)
        operation.check()
        self._check_whole()
        self._should_serve = self.faults.hurt = False

    def check_boots_alone(self):
        machines = [self.cluster[name] for name in self.cluster.inventory]
        for machine in machines:
            machine.power_off()
        for machine in self.world.random.sample(machines, len(machines)):
            machine.power_on()
        self.cluster.settle(5)
        assert self.cluster.ready_nodes() == {name for name, roles in self.cluster.inventory.items() if roles != "etcd"}


def play(seed, log, kind=None):
    """Raises if a promise is broken. `log` gets what happened. The seed chooses the first operation, or `kind`."""
    hosts = _TOPOLOGIES[seed // 7 % len(_TOPOLOGIES)]
    founding = seed % 7 == 0 and not kind
    cluster = Cluster(hosts) if founding else clusters.running(hosts)
    random = cluster.world.random
    random.seed(seed)
    log.append(hosts)
    story = Story(cluster, log)
    kinds = [operations.Found if founding else kind or random.choice(_ON_A_RUNNING_CLUSTER)]
    kinds += [random.choice(_ON_A_RUNNING_CLUSTER)] if random.random() < 0.2 else []
    for each in kinds:
        story.carry_out(each(cluster, story.promises))
    story.check_boots_alone()
