"""etcd: each member's own copy of the data, and a majority that goes on from the newest copy among it."""

import contextlib
import hashlib
import itertools
import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.backups.bolt import Keys, Pages
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import membership
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.capacity import Usage
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.membership import EtcdMember, NotYetError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import etcd_start
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd.client import Entry
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd.datastore import RECORD
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import node_files

from . import tls

_HEADER = bytes(16) + (0xED0CDAED).to_bytes(4, "little")
_WAL = f"{layout.ETCD_DATA}/member/wal"
_SEGMENT_BYTES, _CATCH_UP_ENTRIES = 64_000_000, 5000


@dataclass(frozen=True)
class State:
    index: int = 0
    keys: dict = field(default_factory=dict)
    members: dict = field(default_factory=dict)
    # By lease: its length, and when it ends.
    leases: dict = field(default_factory=dict)
    over_quota: bool = False
    # In MiB: what is in use, and what a defragmentation gives back.
    in_use: int = 1
    free: int = 0
    # Each Secret and record that was overwritten or deleted, with the index at which that happened.
    history: tuple = ()
    # The cluster's minor version. It rises once every member runs a later one.
    version: tuple = ()
    # The member that was handed the leadership. Without it, the first healthy one leads.
    leader: str = ""


@dataclass
class Data:
    """A member's data directory."""

    cluster: int
    member: str
    state: State
    # It came back empty under an id that has voted.
    forgot_its_votes: bool = False
    # In MiB: history that only this member's file holds.
    replayed: int = 0
    # The index of its last defragmentation, and the bytes in its log's newest segment.
    defragmented: int = 0
    logged: int = 0

    def dump(self):
        keys = {key: (entry.value, entry.revision) for key, entry in self.state.keys.items() if not entry.lease}
        return _HEADER + json.dumps([self.state.index, keys, self.state.over_quota, self.state.version]).encode()

    def write_to(self, disk, folder):
        disk.put(f"{folder}/member/snap/db", self)
        disk.put(f"{folder}/member/wal/0.wal", self)
        return self


def _load(disk, path):
    return _state_in(disk.node(path).data)


def _fields(data):
    return json.JSONDecoder().raw_decode(data[len(_HEADER) :].decode("latin-1"))[0]


def _state_in(data):
    """A restore drops the cluster's version."""
    index, keys, over_quota = _fields(data)[:3]
    return State(index, {key: Entry(*entry) for key, entry in keys.items()}, over_quota=over_quota)


def _alone(machine, name, peer_url, state):
    member = EtcdMember(str(machine.world.new_id()), name, peer_url)
    return Data(machine.world.new_id(), member.id, replace(state, members={member.id: member}))


def _segments(machine):
    """The files of a member's log, with their first indexes. The file 0.wal stands for what is in them."""
    found = {path: int(path.stem.partition("-")[2], 16) for path in machine.disk.glob(_WAL, "*-*.wal")}
    return found or {Path(_WAL, f"{0:016x}-{0:016x}.wal"): 0}


def _snapshot_index(service):
    count = int(re.search(r"snapshot-count=(\d+)", service.text)[1])
    return service.data.state.index // count * count


def earlier_values(machine):
    """Those in a member's files, and those that it would send a new member from its memory."""
    service = machine.service(units.DATASTORE)
    in_memory = _snapshot_index(service) - _CATCH_UP_ENTRIES
    oldest = min(service.data.defragmented + 1, *_segments(machine).values(), in_memory)
    return [value for index, value in service.data.state.history if index >= oldest]


def trusts(service, machine, leaf):
    """etcd reads its CAs only at its start."""
    return tls.verifies(machine.file(f"pki/{leaf}.crt"), service.files["pki/etcd-ca.crt"])


def _minor(text):
    return tuple(map(int, re.search(r"/etcd/v(\d+)\.(\d+)", text).groups()))


def _check_version(machine, state):
    if _minor(machine.disk.read(f"{layout.UNITS}/{units.service(units.DATASTORE)}")) < state.version:
        raise KeelError("invalid downgrade; server version is lower than determined cluster version")


def _versions(state):
    return ["{}.{}.0".format(*state.version)] if state.version else []


def start(machine):
    """The data that it then serves. Raises where the real one would exit."""
    disk, identity = machine.disk, node_files.require(machine.host).identity
    if etcd_start.has_lost_data(machine.host, identity):
        raise KeelError(etcd_start.LOST)
    settings = dict(line.split("=", 1) for line in disk.read(layout.ETCD_START).splitlines())
    if not settings or machine.ip != identity.node.ip:
        raise KeelError("it has no environment file, or not its address")
    if not machine.file("pki/etcd.key"):
        raise KeelError("open etcd.key: no such file or directory")
    if log := disk.node(f"{layout.ETCD_DATA}/member/wal/0.wal"):
        ran = getattr(machine, "etcd_data", None)
        if ran and isinstance(log.content, bytes) and log.content == ran.dump():
            # A copy has only the bytes.
            ran.write_to(disk, layout.ETCD_DATA)
            log = disk.node(f"{_WAL}/0.wal")
        if not isinstance(log.content, Data):
            raise KeelError("panic: failed to recover v3 backend from snapshot")
        _check_version(machine, log.content.state)
        machine.etcd_data = log.content
        return log.content
    if settings["ETCD_INITIAL_CLUSTER_STATE"] == "new":
        return _alone(machine, identity.node.name, identity.node.peer_url, State(1)).write_to(disk, layout.ETCD_DATA)
    urls = {entry.partition("=")[2] for entry in settings["ETCD_INITIAL_CLUSTER"].split(",")}
    for other in machine.world.machines.values():
        peer = other is not machine and machine.reaches(other, layout.ETCD_PEER_PORT) and other.service(units.DATASTORE)
        members = {each.peer_url: each for each in peer.data.state.members.values()} if peer else {}
        if set(members) == urls and trusts(peer, machine, "etcd"):
            _check_version(machine, peer.data.state)
            own = members[identity.node.peer_url]
            return Data(peer.data.cluster, own.id, State(), not own.learner).write_to(disk, layout.ETCD_DATA)
    raise KeelError("cannot fetch cluster info from peer urls")


def _are_peers(one, other):
    return one is other or (
        one.data.cluster == other.data.cluster
        and one.machine.reaches(other.machine, layout.ETCD_PEER_PORT)
        and all(f"//{each.machine.ip}:" in each.text for each in (one, other))
        and trusts(one, other.machine, "etcd")
        and trusts(other, one.machine, "etcd")
    )


def majority(service):
    """The data of the members that make a quorum with it, caught up. Empty without quorum."""
    world = service.machine.world
    if ("majority", service) not in world.memo:
        running = (machine.service(units.DATASTORE) for machine in world.machines.values())
        group = [each for each in running if each and _are_peers(service, each)]
        state = max((each.data.state for each in group), key=lambda state: state.index)
        group = [each for each in group if each.data.member in state.members]
        voters = [each.id for each in membership.voters(list(state.members.values()))]
        if service not in group or sum(each.data.member in voters for each in group) < membership.quorum(len(voters)):
            group = []
        for each in group:
            member = state.members[each.data.member]
            if not member.name:
                named = replace(member, name=each.machine.name)
                state = replace(state, index=state.index + 1, members={**state.members, member.id: named})
        if (
            0 < len(group) == len(state.members)
            and (lowest := min(_minor(each.text) for each in group)) > state.version
        ):
            state = replace(state, index=state.index + 1, version=lowest)
        for each in list(group):
            each.data.state = state
            if _minor(each.text) < state.version:
                # It has just read the new version from the others.
                group.remove(each)
                each.machine.systemd.crashing[unit := units.service(units.DATASTORE)] = "invalid downgrade"
                del each.machine.systemd.running[unit]
        world.memo["majority", service] = [each.data for each in group]
    return world.memo["majority", service]


def serves(service):
    group = majority(service) if service else []
    return bool(group) and not group[0].state.members[service.data.member].learner


def reach(machine, endpoint, authorities=None):
    """The members that a client on `machine` may get to at that endpoint."""
    ip, port = endpoint
    if port == layout.ETCD_BALANCER_PORT:
        balancer = machine.service(units.BALANCER)
        ips = balancer.backends(layout.ETCD_PORT) if balancer else []
    else:
        ips = [ip]
    for other in (machine if each == layout.LOOPBACK else machine.world.at(each) for each in ips):
        service = machine.reaches(other, layout.ETCD_PORT) and other.service(units.DATASTORE)
        # It listens where it did at its start.
        service = service and (ip == layout.LOOPBACK or f"//{other.ip}:" in service.text) and service
        trusted = authorities or machine.file("pki/etcd-server-ca.crt")
        if service and trusts(service, machine, "etcd-client") and tls.verifies(other.file("pki/etcd.crt"), trusted):
            yield service


def commit(group, **changes):
    state = replace(group[0].state, index=group[0].state.index + 1, **changes)
    for data in group:
        data.state = state


def put(group, values, lease=0):
    state = group[0].state
    if state.over_quota and any(value is not None for value in values.values()):
        raise UnreachableError("etcd failed (etcdserver: mvcc: database space exceeded)")
    written = {key: value is not None and Entry(value, state.index + 1, lease) for key, value in values.items()}
    replaced = [key for key in values if key in state.keys and (key == RECORD or key.startswith("/registry/secrets/"))]
    history = (*state.history, *((state.index + 1, state.keys[key].value) for key in replaced))
    commit(group, keys={key: entry for key, entry in {**state.keys, **written}.items() if entry}, history=history)


class FakeEtcd:
    def __init__(self, machine, endpoints, isolated=None):
        self._machine, self._world, self._endpoints, self._isolated = machine, machine.world, endpoints, isolated

    def _end_leases(self, group, ended):
        state = group[0].state
        leases = {lease: each for lease, each in state.leases.items() if lease not in ended}
        commit(group, leases=leases, keys={key: each for key, each in state.keys.items() if each.lease not in ended})

    def _group(self):
        if self._isolated:
            return [self._isolated]
        for endpoint in self._endpoints:
            for service in reach(self._machine, endpoint):
                if serves(service):
                    group = majority(service)
                    if ended := [lease for lease, (_, end) in group[0].state.leases.items() if end < self._world.now]:
                        self._end_leases(group, ended)
                    return group
        raise UnreachableError("etcd failed (no connection, or no quorum)")

    def _for_writing(self):
        self._world.check_alive()
        return self._group()

    def close(self):
        pass

    def read(self, *keys):
        self._world.check_alive()
        prefixes = tuple(key for key in keys if key.endswith("/"))
        return {
            key: entry for key, entry in self._group()[0].state.keys.items() if key in keys or key.startswith(prefixes)
        }

    def page(self, start, end, size):
        keys = self._group()[0].state.keys
        return [(key.encode(), keys[key].value.encode()) for key in sorted(keys) if start <= key.encode() < end][:size]

    def find(self, in_key, starts):
        keys = self._group()[0].state.keys
        return sorted(key for key in keys if in_key in key.encode() and keys[key].value.encode().startswith(starts))

    def write(self, values, *, unchanged=None, lease=None):
        group = self._for_writing()
        state = group[0].state
        if lease and lease not in state.leases:
            raise UnreachableError("etcd failed (etcdserver: requested lease not found)")
        if not state.over_quota and any(
            state.keys.get(key, Entry("", 0)).revision != at for key, at in (unchanged or {}).items()
        ):
            return False
        put(group, values, lease or 0)
        self._world.wrote("datastore")
        return True

    def grant(self, seconds):
        group, lease = self._for_writing(), self._world.new_id()
        put(group, {"": "a lease takes room too"} if group[0].state.over_quota else {})
        commit(group, leases={**group[0].state.leases, lease: (seconds, self._world.now + seconds)})
        self._world.wrote("datastore")
        return lease

    def keep_alive(self, lease):
        with contextlib.suppress(UnreachableError):
            group = self._group()
            leases = group[0].state.leases
            if lease not in leases:
                return False
            commit(group, leases={**leases, lease: (leases[lease][0], self._world.now + leases[lease][0])})
        return True

    def revoke(self, lease):
        group = self._for_writing()
        if lease not in group[0].state.leases:
            raise UnreachableError("etcd failed (etcdserver: requested lease not found)")
        self._end_leases(group, [lease])
        self._world.wrote("datastore")

    def pad(self, entries, size):
        group = self._for_writing()
        state = replace(group[0].state, index=group[0].state.index + entries)
        for data in group:
            data.state, data.logged = state, data.logged + entries * size
        for machine in self._world.machines.values():
            service = machine.service(units.DATASTORE)
            if service and service.data.state is state and service.data.logged >= _SEGMENT_BYTES:
                service.data.logged, earlier = 0, list(_segments(machine))
                sequence = int(earlier[-1].stem.partition("-")[0], 16) + 1
                for path in (*earlier, f"{_WAL}/{sequence:016x}-{state.index + 1:016x}.wal"):
                    machine.disk.put(path)

    def compact(self, seconds):
        self._for_writing()

    def defragment(self, seconds):
        self.shrink(seconds)

    def shrink(self, seconds):
        index = self._for_writing()[0].state.index
        if not self._isolated:
            next(reach(self._machine, self._endpoints[0])).data.defragmented = index
            self._world.wrote("datastore")

    def disarm(self):
        group = self._for_writing()
        alarms = ["NOSPACE"] if group[0].state.over_quota else []
        commit(group, over_quota=False)
        return alarms

    def snapshot(self, stream, seconds):
        """A member gives one even without quorum."""
        reached = [each.data for endpoint in self._endpoints for each in reach(self._machine, endpoint)]
        if not reached and not self._isolated:
            raise UnreachableError("etcd failed (no connection)")
        data = (self._isolated or reached[0]).dump()
        stream.write(data + hashlib.sha256(data).digest())


class FakeMembers:
    def __init__(self, machine, ips):
        self._machine, self._ips = machine, ips

    def _services(self, ips):
        return [service for ip in ips for service in reach(self._machine, (ip, layout.ETCD_PORT))]

    def _group(self):
        self._machine.world.check_alive()
        for service in self._services(self._ips):
            if serves(service):
                return majority(service)
        raise NotYetError("no etcd member with quorum answers")

    def _save(self, group, members):
        commit(group, members={each.id: each for each in members})
        self._machine.world.wrote("datastore")

    def listed(self, *, quorum=True):
        answering = [] if quorum else self._services(self._ips)
        return list((answering[0].data if answering else self._group()[0]).state.members.values())

    def probed(self, *, quorum=True):
        members = self.listed(quorum=quorum)
        healthy = [each.id for each in members if not each.learner and any(map(serves, self._services([each.ip])))]
        handed = [service.data.state.leader for service in self._services(self._ips) if serves(service)]
        leader = [each for each in (*handed, *healthy) if each in healthy][:1]
        return [replace(each, healthy=each.id in healthy, leader=[each.id] == leader) for each in members]

    def is_leader(self, ip):
        for service in self._services([ip]):
            return any(each.leader and each.id == service.data.member for each in self.probed(quorum=False))
        raise UnreachableError(f"{ip} did not answer")

    def started_at(self, member):
        for service in self._services([member.ip]):
            return service.ready_at
        raise UnreachableError(f"{member.ip} did not answer")

    def flush(self, member):
        if not any(map(serves, self._services([member.ip]))):
            raise UnreachableError(f"{member.ip} did not answer")

    def hand_over(self, leader, successor):
        if not self.is_leader(leader.ip):
            raise NotYetError("etcd says: etcdserver: not leader")
        commit(self._group(), leader=successor.id)
        self._machine.world.wrote("datastore")

    def add_learner(self, peer_url):
        group, members = self._group(), self.listed()
        if any(each.learner or each.peer_url == peer_url for each in members) or len(group) < len(members):
            raise NotYetError("etcd says: too many learners, the peer URL exists, or the cluster is unhealthy")
        self._save(group, [*members, EtcdMember(str(self._machine.world.new_id()), "", peer_url, learner=True)])

    def promote(self, member):
        group, members = self._group(), self.listed()
        if member.id not in [data.member for data in group] or not group[0].state.members[member.id].learner:
            raise NotYetError("etcd says: can only promote a learner member which is in sync with leader")
        self._save(group, [replace(each, learner=False) if each.id == member.id else each for each in members])

    def remove(self, member):
        group, members = self._group(), self.listed()
        if member.id not in [each.id for each in members]:
            raise NotYetError("etcd says: member not found")
        self._save(group, [each for each in members if each.id != member.id])

    def move(self, member, peer_url):
        self._save(
            self._group(),
            [replace(each, peer_url=peer_url) if each.id == member.id else each for each in self.listed()],
        )

    def alarms(self):
        return ["NOSPACE"] if self._group()[0].state.over_quota else []

    def disarm(self, kind):
        commit(self._group(), over_quota=False)
        self._machine.world.wrote("datastore")

    def usage(self, member):
        for service in self._services([member.ip]):
            state, quota = service.data.state, int(re.search(r"quota-backend-bytes=(\d+)", service.text)[1])
            return Usage(state.in_use + state.free + service.data.replayed << 20, state.in_use << 20, quota)
        raise UnreachableError(f"{member.ip} did not answer")

    def log_index(self, member):
        for service in self._services([member.ip]):
            for path in _segments(service.machine):
                service.machine.disk.put(path)
            return service.data.state.index
        raise UnreachableError(f"{member.ip} did not answer")

    def defragment(self, member, seconds):
        commit(self._group(), free=0)
        for service in self._services([member.ip]):
            service.data.replayed = 0
        self._machine.world.wrote("datastore")


class FakeEtcdAccess:
    def __init__(self, machine):
        self._machine = machine

    def connect(self, endpoints):
        return FakeEtcd(self._machine, endpoints)

    def members(self, ips):
        return FakeMembers(self._machine, ips)

    def version_at(self, ip):
        for service in reach(self._machine, (ip, layout.ETCD_PORT)):
            return service.version
        raise UnreachableError(f"{ip} did not answer")

    def cluster_versions_at(self, ip):
        for service in reach(self._machine, (ip, layout.ETCD_PORT)):
            majority(service)
            return _versions(service.data.state)
        raise UnreachableError(f"{ip} did not answer")

    def cluster_versions_in(self, read):
        try:
            return _versions(State(version=_fields(read(0, 1 << 30))[3]))
        except ValueError:
            raise KeelError("The database's pages are damaged.") from None

    def drop_released(self, old, newest):
        service, segments = self._machine.service(units.DATASTORE), _segments(self._machine)
        for path, following in itertools.pairwise([*old, next(each for each in segments if each > old[-1])]):
            if service and segments[following] < _snapshot_index(service):
                self._machine.disk.remove_file(path)

    def revision_of(self, version, database):
        return _load(self._machine.disk, database).index

    def checksum_of(self, version, database):
        return hash(str(_fields(self._machine.disk.node(database).data)))

    def pages_in(self, read):
        return Pages(len(read(0, 1 << 30)), b"\1")

    def keys_in(self, read, prefix):
        try:
            state = _state_in(read(0, 1 << 30))
        except ValueError:
            raise KeelError("The database's pages are damaged.") from None
        return Keys(state.index, {key: entry.value for key, entry in state.keys.items() if key.startswith(prefix)})

    def unpack(self, version, database, target, name, peer_url, *options):
        disk = self._machine.disk
        with disk.writing(target, grows=True, kind="switch"):
            if disk.glob(target, "*"):
                raise KeelError(f"data-dir {target} is not empty")
            _alone(self._machine, name, peer_url, _load(disk, database)).write_to(disk, target)

    @contextlib.contextmanager
    def isolated(self, version, data, name, folder):
        yield FakeEtcd(self._machine, (), self._machine.disk.node(f"{data}/member/wal/0.wal").content)
