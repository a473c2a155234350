"""One machine: its adapters, and what can befall it."""

import importlib

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.survey import Address, Route
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps import executor

from .disk import Directory, FakeDisk
from .etcd import FakeEtcdAccess
from .kube import FakeKube, node_names
from .network import FakeNetwork
from .systemd import FakeSystemd
from .world import FakeClock


class FakeSystem:
    def __init__(self, machine):
        self._machine = machine

    def hostname(self):
        return self._machine.name

    def architecture(self):
        return "x86_64"

    def name(self):
        return "debian 13"

    def machine(self):
        return self._machine.boot_id

    def addresses(self):
        return (Address(self._machine.ip, 24, "eth0"),)

    def device_of(self, ip):
        return "eth0" if ip == self._machine.ip else ""

    def routes(self):
        return (Route("192.0.2.0/24", "eth0"),)

    def listeners(self, ports):
        return ()

    def conflicting_runtimes(self):
        return ()


class FakePackages:
    def __init__(self, machine):
        self._machine, self.present = machine, set()

    def installed(self, family, names):
        return {name: "2.1.0" for name in names if name in self.present}

    def install(self, family, names, proxy):
        with self._machine.disk.writing("/usr", grows=True):
            self.present.update(names)
            self._machine.disk.put(f"{family.cni_plugins}/bridge")


class FakeContainers:
    def __init__(self, machine):
        self._machine, self.imported = machine, []

    def images(self):
        return set(self.imported)

    def import_archives(self, paths):
        self.imported += [path.name for path in paths]
        return self.images()

    def prepare_kernel(self):
        pass

    def end_all(self):
        self._machine.systemd.act("stop", [units.service(units.CONTAINERD)])


class FakePodProbes:
    def __init__(self, machine):
        self._machine, self.broken, self.is_cut_off = machine, [], False

    def has_cut_off_pods(self, server, name):
        return self.is_cut_off

    def faults(self, shared):
        return self.broken

    def next_nodes(self):
        listed = node_names(self._machine) or ()
        machines = self._machine.world.machines.values()
        nodes = [each for each in machines if each.file("kubelet.json") or each.name in listed]
        start = nodes.index(self._machine)
        return [(f"pods of {each.ip}", each.ip) for each in nodes[start + 1 :] + nodes[:start]]


class FakeInspection:
    def __init__(self, machine):
        self.log = ""

    def outputs(self):
        return {"logs/sync.txt": self.log}


class FakeDownloads:
    def __init__(self, machine):
        self._machine = machine

    def install(self, binaries, architecture, mirror, proxy):
        for binary in binaries:
            with self._machine.disk.writing(binary.path, grows=True):
                self._machine.disk.put(binary.path)


class FakeStorage:
    def __init__(self, machine, url):
        self._disk, self._bucket, self._url = machine.disk, machine.world.bucket, url

    def upload(self, path):
        self._bucket[f"{self._url}/{path.name}"] = self._disk.node(path).data
        return f"{self._url}/{path.name}"

    def download(self, url, path):
        if url not in self._bucket:
            raise KeelError(f"Fetching {url} failed: Not Found.")
        self._disk.create(path, self._bucket[url])

    def listed(self, name_prefix=""):
        return [url for url in self._bucket if url.startswith(f"{self._url}/{name_prefix}")]

    def delete(self, url):
        del self._bucket[url]


class FakeS3:
    def __init__(self, machine):
        self._machine = machine

    def storage(self, settings, keys):
        if not keys.access or not keys.secret:
            raise KeelError("S3 needs credentials.")
        return FakeStorage(self._machine, settings.s3_url)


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
        self.is_on, self.is_cut, self.blocked_ports, self.boot_id = True, False, set(), str(world.new_id())
        self.disk, self.systemd = FakeDisk(self), FakeSystemd(self)
        for folder in ("/run/systemd/system", "/tmp", layout.UNITS):
            self.disk.put(folder, Directory())
        self.host = Host(
            FakeClock(world),
            self.disk,
            self.systemd,
            FakeSystem(self),
            FakePackages(self),
            FakeContainers(self),
            FakeNetwork(self),
            FakeEtcdAccess(self),
            FakeKube(self),
            FakeDownloads(self),
            FakeS3(self),
            FakePodProbes(self),
            FakeInspection(self),
        )
        world.machines[name] = self

    def service(self, name):
        return self.systemd.service(name)

    def file(self, name):
        """Of its current config revision."""
        memo = self.world.memo
        if (self, name) not in memo:
            memo[self, name] = self.disk.read(layout.current(name))
        return memo[self, name]

    def reaches(self, other, port):
        if other is self:
            return self.is_on
        return bool(other and other.is_on and not (self.is_cut or other.is_cut or port in other.blocked_ports))

    def cut(self, is_cut=True):
        self.is_cut = is_cut
        self.world.changed()

    def move_to(self, ip):
        self.ip = ip
        self.world.changed()

    def power_off(self):
        self.is_on = False
        self.systemd.shut_down()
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
            step = module.step(self.host, _with_defaults(module.OPTIONS, arguments))
            return executor.execute(step, check_mode=check_mode)
