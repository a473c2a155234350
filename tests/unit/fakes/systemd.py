"""systemd, and the services as far as they depend on what they read at their start."""

import contextlib
import functools
import re

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats, layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import configs, units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import Record
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux.systemd import Status
from ansible_collections.kubekeel.cluster.plugins.module_utils._node import boot, sync
from ansible_collections.kubekeel.cluster.plugins.module_utils._node.jobs import (
    ephemeral,
    following,
    host_settings,
    network,
    package,
    revocations,
    rollout,
    upkeep,
    watch,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.cluster.join_requests import JoinRequests
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.following import trial, trial_unit
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.revocation import lists

from . import etcd, kube

BAD_FLAG = "--no-such-flag"
# On an agent, nothing starts from a package with the first source, and no job takes a turn in one with the second.
CRASHING_PACKAGE, IDLE_PACKAGE = "import no_such_library", "while True: pass"
# Seconds from the start until it serves.
_START_SECONDS = {units.DATASTORE: 1, units.APISERVER: 2}
# These jobs of the sync service run unasked. A test takes the turns of the others itself.
_JOBS = (
    host_settings.HostSettings,
    network.Guard,
    watch.Nodes,
    network.Peers,
    network.Tunnel,
    upkeep.PodNetwork,
    following.Following,
    revocations.Revocations,
    package.Package,
    rollout.Upgrade,
    ephemeral.Departures,
    ephemeral.Return,
)


class Service:
    """A running process."""

    def __init__(self, machine, name, text):
        self.machine, self.name, self.text = machine, name, text
        self.files = machine.disk.read_tree(layout.CURRENT)
        self.ready_at = machine.world.now + _START_SECONDS.get(name, 0)
        self.data, self.registered = None, False
        # An API server's launcher waits for the datastore.
        self.is_waiting = False
        # An update has replaced these files since it started.
        self.replaced = []
        self.paused_until = 0
        # Of a sync service: whether a turn is under way, and how many writes the world had seen before the last.
        self.is_busy, self.saw = False, None

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name not in ("requests", "jobs")}

    @functools.cached_property
    def fingerprint(self):
        return "".join(re.findall(rf"{units.FINGERPRINT}=(\w+)", self.text))

    @functools.cached_property
    def version(self):
        return re.search(r"/v([\d.]+)/", self.text)[1]

    @functools.cached_property
    def trust(self):
        return formats.loads(Record, self.files["trust.json"], "The record")

    @functools.cached_property
    def requests(self):
        return JoinRequests(self.machine.host)

    @functools.cached_property
    def jobs(self):
        return {type(job): job for job in sync.jobs(self.machine.host)}

    def take_turn(self):
        """A sync service that cannot read the node's state is started again."""
        try:
            with contextlib.suppress(KeelError, OSError), self.machine.world.running(self.machine, self):
                for kind in _JOBS if self.machine.service(units.SYNC) is self and not self.is_idle else ():
                    if kind in self.jobs:
                        self.jobs[kind].attempt()
        finally:
            self.is_busy = False

    @functools.cached_property
    def is_idle(self):
        return self.runs_source(IDLE_PACKAGE)

    def runs_source(self, source):
        packages = () if "token" in self.files else re.findall(rf"{layout.PACKAGES}/\w+\.pyz", self.text)
        return any(source in self.machine.disk.read(path) for path in packages)

    def launch(self):
        try:
            with contextlib.suppress(KeelError, OSError), self.machine.world.running(self.machine, self):
                lists.before_api_server(self.machine.host)
                self.is_waiting = False
                self.machine.world.changed()
        finally:
            self.is_busy = False

    def try_package(self):
        """The unit ends if this succeeds. After an error or a kill it is started again."""
        running = self.machine.systemd.running
        try:
            with contextlib.suppress(KeelError, OSError), self.machine.world.running(self.machine, self):
                if running.get(trial_unit.NAME) is self:
                    trial.run(self.machine.host)
                    del running[trial_unit.NAME]
        finally:
            self.is_busy = False

    @property
    def balancer_digest(self):
        return configs.haproxy_digest(self.files["haproxy.cfg"])

    def backends(self, port):
        return re.findall(rf"server \S+ (\S+):{port} ", self.files["haproxy.cfg"])


class FakeSystemd:
    # The target that a shutdown is heading for.
    target = ""

    def __init__(self, machine):
        self._machine, self.hangs_at = machine, None
        # By unit: the definitions that it has read, the processes, and why those that restart for ever do.
        self._loaded, self.running, self.crashing, self._restarts = {}, {}, {}, {}

    def service(self, name):
        """Only one that is ready."""
        found = self.running.get(units.service(name))
        return found if found and found.ready_at <= self._machine.world.now and not found.is_waiting else None

    def _definition(self, unit):
        if not self._loaded.get(unit):
            self._loaded[unit] = self._machine.disk.read(f"{layout.UNITS}/{unit}")
        return self._loaded[unit]

    def _start(self, unit):
        text, machine = self._definition(unit), self._machine
        if not text:
            return
        service = Service(machine, unit.removeprefix("kubekeel-").removesuffix(".service"), text)
        try:
            if BAD_FLAG in text:
                raise KeelError(f"unknown flag: {BAD_FLAG}")
            if service.runs_source(CRASHING_PACKAGE):
                raise KeelError("No module named 'no_such_library'")
            for program in re.findall(r'^(?:ExecStart=|  )"(/opt/(?!kubekeel/node/)[^"]+)', text, re.MULTILINE):
                if not machine.disk.exists(program):
                    raise KeelError(f"{program} exited, status=203/EXEC")
            if service.name == units.DATASTORE:
                service.data = etcd.start(machine)
                lists.before_etcd(machine.host)
            service.is_waiting = '"start-apiserver"' in text
            if service.name == units.CONTAINERD:
                boot.before_containerd(machine.host)
            if '"before-kubelet"' in text:
                boot.before_kubelet(machine.host)
            if service.name == units.BOOT:
                boot.main(machine.host)
        except (KeelError, OSError) as error:
            self.crashing[unit] = str(error)
        else:
            self.running[unit] = service
            self.crashing.pop(unit, None)

    def second(self):
        for unit in list(self.crashing) if self._machine.world.now % 2 else ():
            self._restarts[unit] = self._restarts.get(unit, 0) + 1
            if unit == units.service(units.DATASTORE):
                self._start(unit)
        if (api := self.running.get(units.service(units.APISERVER))) and api.is_waiting and not api.is_busy:
            api.is_busy = True
            self._machine.world.in_background(api.launch)
        kubelet = self.service(units.KUBELET)
        if kubelet and not kubelet.registered:
            with contextlib.suppress(KeelError):
                kube.register(kubelet)
        sync, world = self.service(units.SYNC), self._machine.world
        if (judge := self.running.get(trial_unit.NAME)) and not judge.is_busy:
            judge.is_busy = True
            world.in_background(judge.try_package)
        # While nothing is written anywhere it looks only once a minute, which keeps long waits cheap.
        if sync and not sync.is_busy and (world.now - sync.ready_at) % (60 if sync.saw == world.writes else 5) == 1:
            # An API server that starts beside it becomes ready without a write.
            sync.is_busy, sync.saw = True, world.writes if world.now > sync.ready_at + 1 else None
            world.in_background(sync.take_turn)

    def shut_down(self):
        self._loaded, self.running, self.crashing, self._restarts = {}, {}, {}, {}
        self._machine.host.pod_network.tear_down()

    def boot(self):
        wanted = self._machine.disk.glob(f"{layout.UNITS}/multi-user.target.wants", "*")
        for path in sorted(wanted, key=lambda path: path.name != units.service(units.BOOT)):
            self._start(path.name)

    def statuses(self, names):
        return {
            unit: Status(True, self._restarts.get(unit, 0), False, self.running[unit].fingerprint)
            if unit in self.running
            else Status(False, self._restarts.get(unit, 0), unit in self.crashing)
            for unit in names
        }

    def is_powering_off(self):
        return self.target in ("poweroff", "halt")

    def outdated(self, names):
        return {unit: each.replaced for unit in names if (each := self.running.get(unit)) and each.replaced}

    def pause(self, unit, seconds):
        if unit in self.running:
            self.running[unit].paused_until = self._machine.world.now + seconds

    def resume(self, unit):
        self.pause(unit, 0)

    def terminate(self, unit):
        self.act("stop", [unit])

    def reload_definitions(self):
        self._machine.world.check_alive()
        self._loaded = {}
        for path in self._machine.disk.glob(layout.UNITS, "*.service"):
            self._definition(path.name)

    def act(self, verb, names):
        self._machine.world.check_alive()
        listed = list(names)
        for unit in listed:
            restarts = verb == "restart" or (verb == "try-restart" and unit in self.running)
            if verb == "stop" or restarts:
                for process in self._machine.world.processes:
                    process.dead |= process.run is self.running.get(unit, False)
                for table in (self.running, self.crashing, self._restarts):
                    table.pop(unit, None)
            if (verb == "start" or restarts) and unit not in self.running:
                self._start(unit)
            if verb == "reload" and unit in self.running:
                self.running[unit].files = self._machine.disk.read_tree(layout.CURRENT)
                self.running[unit].taken_over = self._machine.disk.read(layout.BALANCER_STATE)
        if listed:
            self._machine.world.wrote("service")

    def watchdog(self, seconds):
        return lambda: setattr(self, "hangs_at", self._machine.world.now + seconds)

    def journal(self, unit, lines=15):
        return self.crashing.get(unit, "")
