"""What strikes a run, and after which write."""

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units

KILL_RUN, KILL_MODULE, POWER_CUT, PARTITION, FULL_DISK, LOST_DATA = KINDS = (
    "killed run",
    "killed module",
    "power cut",
    "partition",
    "full disk",
    "lost etcd data",
)


class Faults:
    def __init__(self, cluster, log):
        self._cluster, self._world, self._random, self._log = cluster, cluster.world, cluster.world.random, log
        self._waiting, self._repairs = [], []
        # Whether a machine has suffered since all were last mended and the cluster was seen to be whole.
        self.hurt = False

    def arm(self, kind, writes):
        """Most writes are of single files, so half of the faults count only the others."""
        plain = self._random.random() < 0.5
        self._waiting.append([kind, plain, self._random.randrange(writes if plain else writes // 8)])

    def after_write(self, written):
        for fault in list(self._waiting):
            kind, plain, left = fault
            fault[2] -= plain or written != "disk"
            if left <= 0 and self._world.process is not None and self._strike(kind):
                self._waiting.remove(fault)

    def _strike(self, kind):
        process = self._world.process
        if kind in (KILL_RUN, KILL_MODULE):
            if not hasattr(process.run, "kill"):
                return False
            self._log.append(f"  {kind} on {process.machine.name}")
            process.dead = True
            if kind == KILL_RUN:
                process.run.kill()
            return True
        machine = self._random.choice([process.machine, *self._world.machines.values()])
        if not machine.is_on or (kind == LOST_DATA and not self._can_lose_data(machine)):
            return False
        seconds = self._random.choice([3, 20, 100, 10_000])
        self._log.append(f"  {kind} on {machine.name} for {seconds} s, at a write of {process.machine.name}")
        self._repairs.append((self._world.now + seconds, kind, machine))
        self.hurt = True
        if kind == PARTITION:
            machine.cut()
        elif kind == FULL_DISK:
            machine.disk.full = True
        else:
            machine.power_off()
        if kind == LOST_DATA:
            machine.disk.drop(layout.ETCD_DATA)
        return True

    def _can_lose_data(self, machine):
        """Only while two other members have it all. Else the way out is a restore."""
        serving = [each.machine for each in self._cluster.serving(units.DATASTORE)]
        return len(serving) >= 3 and machine in serving

    def mend(self, everything=False):
        # A machine writes as it boots, and a fault that struck then would never be mended.
        if everything:
            self._waiting = []
        for repair in list(self._repairs):
            when, kind, machine = repair
            if everything or when <= self._world.now:
                self._repairs.remove(repair)
                if kind == PARTITION:
                    machine.cut(False)
                elif kind == FULL_DISK:
                    machine.disk.full = False
                elif not machine.is_on:
                    machine.power_on()
