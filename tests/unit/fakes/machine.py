"""One machine: its adapters, and what can befall it."""

import importlib
from ipaddress import ip_address, ip_network

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import needs, units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.survey import Address, Process, Route
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux.containers import Trial
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux.host_firewall import Listing
from ansible_collections.kubekeel.cluster.plugins.module_utils._module import LAUNCHER_OPTIONS
from ansible_collections.kubekeel.cluster.plugins.module_utils._node import requests

from .connections import FakeConnections
from .container_store import FakeContainerStore
from .disk import Directory, FakeDisk
from .etcd import FakeEtcdAccess
from .helm import FakeHelm
from .kube import FakeKube, FakePrivateApi
from .kubeadm import FakeKubeadm
from .network import FakeNetwork
from .pod_guard import FakePodGuard
from .pod_network import FakePodNetwork
from .probes import FakeProbes
from .s3 import FakeS3
from .systemd import FakeSystemd
from .wireguard import FakeWireGuard
from .world import FakeClock


class FakeSystem:
    distribution = "debian 13"

    def __init__(self, machine):
        self._machine = machine
        # An address that the kernel would rather send from, and the peers towards which it may not.
        self.temporary_ip, self._peers = "", frozenset()

    def hostname(self):
        return self._machine.name

    def architecture(self):
        return "x86_64"

    def name(self):
        return self.distribution

    def machine(self):
        return self._machine.boot_id

    def addresses(self):
        return tuple(Address(ip, 64 if ":" in ip else 24, "eth0") for ip in self._machine.ips)

    def device_of(self, ip):
        return "eth0" if ip in self._machine.ips else ""

    def send_from(self, ip, peers):
        if self.temporary_ip and not self._peers.issuperset(peers):
            self._peers = self._peers.union(peers)
            self._machine.world.changed()

    def forget_source(self):
        self._peers = frozenset()

    def source_towards(self, ip):
        return self.temporary_ip if self.temporary_ip and ip not in self._peers else self._machine.ip

    def routes(self):
        return (Route("192.0.2.0/24", "eth0"),)

    def listeners(self, ports):
        return ()

    def conflicting_runtimes(self):
        return (Process("kubelet", 7),) if self._machine.host.kubeadm.service(units.KUBELET) else ()


class FakePackages:
    def __init__(self, machine):
        self._machine, self.present, self.lacking = machine, set(), {}
        # The libraries of these packages fail a trial once they are installed, and they last changed at this time.
        self.faults, self.changed_at, self.tried = {}, 0, []

    def broken(self, names, worked_at=0):
        names = [] if worked_at and self.changed_at < worked_at else names
        self.tried += names
        return {name: fault for name, fault in self.faults.items() if name in names and name in self.present}

    def absent(self):
        return self.lacking

    def installed(self, family, names):
        return {name: "2.1.0" for name in names if name in self.present}

    def install(self, family, names, proxy):
        if unknown := set(names) - {*needs.EVERY_PACKAGE, *family.more_packages}:
            raise KeelError(f"Installing {', '.join(unknown)} failed.")
        with self._machine.disk.writing("/usr", grows=True):
            self.present.update(names)
            self._machine.disk.put(f"{layout.PACKAGED_PLUGINS[0]}/bridge")


class FakeContainers:
    def __init__(self, machine):
        self._machine, self.imported, self.orphans_ended, self.signalled = machine, [], 0, []
        self.sandbox_fault, self.leak, self.mended, self.arrived = "", "", 0, {}

    def trial(self, settings):
        return Trial(self.sandbox_fault, self.leak)

    def mend_last_images(self, before):
        self.mended += 1
        came = [image for image in self.imported if self.arrived[image] < before]
        return self._unpack([image for image in came if self._machine.disk.read(f"/unpacked/{image}") != "whole"])

    def _unpack(self, images):
        for image in images:
            self._machine.disk.put(f"/unpacked/{image}", "whole")
        return sorted(images)

    def images(self):
        return set(self.imported)

    def import_archives(self, paths, names):
        """An archive that names no image stands for one of its own name."""
        for image in (each for each in names or [path.name for path in paths] if each not in self.imported):
            self.imported.append(image)
            self.arrived[image] = self._machine.world.now
        return {image: {f"/unpacked/{image}": len("whole")} for image in self._unpack(self.imported)}

    def end_orphans(self):
        self.orphans_ended += 1

    def end_sandbox(self, sandbox):
        return False

    def gather_strays(self):
        pass

    def signal_pod(self, name, signal=""):
        if signal:
            self.signalled.append(name)
        return False

    def prepare_kernel(self, families):
        pass

    def end_all(self):
        self._machine.systemd.act("stop", [units.service(units.CONTAINERD)])


class FakeInspection:
    def __init__(self, machine):
        self.log = ""

    def outputs(self):
        return {"logs/sync.txt": self.log}


class FakeDownloads:
    def __init__(self, machine):
        # The source lacks these products, and these versions.
        self._machine, self.lacking = machine, {"crictl"}

    def install(self, binaries, architecture, mirror, proxy, *, once=False):
        for binary in binaries:
            if {binary.product, binary.version} & self.lacking:
                raise KeelError(f"Downloading {binary.path} failed: Not Found.")
            with self._machine.disk.writing(binary.path, grows=True):
                self._machine.disk.put(binary.path)


class FakeFirewall:
    """ufw, once it is on."""

    def __init__(self, machine):
        self._machine, self.is_on, self.rules = machine, False, frozenset()

    def kind(self):
        return "ufw" if self.is_on else ""

    def stamp(self):
        return [hash(self.rules)]

    def listing(self, kind):
        return Listing(self.rules)

    def change(self, kind, added, removed):
        if added or removed:
            self.rules = self.rules.union(added).difference(removed)
            self._machine.world.wrote("firewall")

    def admits(self, ip, port):
        """Port 0 stands for a ping."""
        for rule in self.rules if self.is_on and port else ():
            ports = rule[6].split(":") if "port" in rule else rule[1].split("/")[:1]
            if str(port) in ports and ("from" not in rule or ip_address(ip) in ip_network(rule[2])):
                return True
        return not (self.is_on and port)


class FakeLeftoverRules:
    present = True

    def exist(self):
        return self.present

    def remove(self):
        self.present = False


def _with_defaults(options, arguments):
    assert set(arguments) <= set(options), set(arguments) - set(options)
    params = {name: arguments.get(name, option.get("default")) for name, option in options.items()}
    for name, option in options.items():
        if "options" in option:
            params[name] = [_with_defaults(option["options"], each) for each in params[name]]
    return params


class Machine:
    def __init__(self, world, name):
        self.world, self.name, self.ip = world, name, f"192.0.2.{len(world.machines) + 1}"
        self.more_ips = ()
        self.is_on, self.is_cut, self.blocked_ports, self.boot_id = True, False, set(), str(world.new_id())
        self.disk, self.systemd = FakeDisk(self), FakeSystemd(self)
        self.disk.put("/sys/fs/cgroup/cgroup.controllers", "cpu memory")
        for folder in ("/run/systemd/system", "/tmp", layout.UNITS):
            self.disk.put(folder, Directory())
        self.host = Host(
            clock=FakeClock(world),
            disk=self.disk,
            systemd=self.systemd,
            system=FakeSystem(self),
            packages=FakePackages(self),
            containers=FakeContainers(self),
            network=FakeNetwork(self),
            etcd=FakeEtcdAccess(self),
            kube=FakeKube(self),
            downloads=FakeDownloads(self),
            s3=FakeS3(self),
            pod_network=FakePodNetwork(self),
            inspection=FakeInspection(self),
            firewall=FakeFirewall(self),
            kubeadm=FakeKubeadm(self),
            helm=FakeHelm(),
            leftover_rules=FakeLeftoverRules(),
            container_store=FakeContainerStore(self),
            private_api=FakePrivateApi(self),
            connections=FakeConnections(self),
            pod_guard=FakePodGuard(self),
            wireguard=FakeWireGuard(self),
            probes=FakeProbes(self),
        )
        world.machines[name] = self

    @property
    def ips(self):
        return self.ip, *self.more_ips

    def service(self, name):
        return self.systemd.service(name) or self.host.kubeadm.service(name)

    def file(self, name):
        """Of its current config revision."""
        memo = self.world.memo
        if (self, name) not in memo:
            memo[self, name] = self.disk.read(layout.current(name)) or self.host.kubeadm.files.get(name, "")
        return memo[self, name]

    def reaches(self, other, port):
        if other is self:
            return self.is_on
        is_near = other and other.is_on and not (self.is_cut or other.is_cut or port in other.blocked_ports)
        return bool(is_near and other.host.firewall.admits(self.host.system.source_towards(other.ip), port))

    def cut(self, is_cut=True):
        self.is_cut = is_cut
        self.world.changed()

    def move_to(self, ip):
        self.ip = ip
        self.world.changed()

    def power_off(self):
        self.is_on = False
        self.systemd.shut_down()
        self.disk.node("/run").pop(layout.REVOKED.rpartition("/")[2], None)
        for process in self.world.processes:
            process.dead |= process.machine is self
        self.world.changed()

    def power_on(self):
        self.is_on, self.boot_id = True, str(self.world.new_id())
        with self.world.running(self):
            self.systemd.boot()
        self.world.changed()

    def module(self, name, *, check_mode=False, run=None, **arguments):
        """Runs one of the collection's modules here, and returns its outcome."""
        module = importlib.import_module(f"ansible_collections.kubekeel.cluster.plugins.modules.{name}")
        with self.world.running(self, run):
            params = _with_defaults({**module.OPTIONS, **LAUNCHER_OPTIONS}, arguments)
            return requests.execute(self.host, name, params, check_mode=check_mode)
