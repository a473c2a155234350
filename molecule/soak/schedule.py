"""What happens in each round. It depends on the seed alone."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

SERVERS, AGENT = ("s1", "s2", "s3", "s4"), "a1"
# The probe's agent. Operations reach it, and faults do not.
WRITER = "w1"
HOSTS = (*SERVERS, AGENT, WRITER)
# One fault at a time must leave etcd its quorum.
_FEWEST_SERVERS = 3
FIRST_HOSTS = (*SERVERS[:_FEWEST_SERVERS], WRITER)

GROW, REMOVE, RECONFIGURE, ROTATE, SNAPSHOT, RESTORE = OPERATIONS = (
    *("grow", "remove", "reconfigure"),
    *("rotate", "snapshot", "restore"),
)
KILL, POWER_CUT, PARTITION, FULL_DISK = FAULTS = ("controller killed", "power cut", "partition", "full disk")
SUBJECTS = {
    RECONFIGURE: ("apiserver", "etcd", "kubelet", "scheduler"),
    ROTATE: ("token", "front_proxy", "client", "server", "etcd", "service_account", "encryption", "all"),
    SNAPSHOT: ("",),
    RESTORE: ("",),
}
_HOLD_SECONDS = (3, 20)


@dataclass(frozen=True)
class Round:
    number: int
    operation: str
    # A host, a component or a secret.
    subject: str
    # The inventory, which includes a host that joins or leaves.
    hosts: tuple[str, ...]
    fault: str
    target: str
    # How far into the operation the fault strikes, from 0 to 1, and the seconds until it is mended.
    moment: float
    hold: int

    @property
    def hosts_after(self) -> tuple[str, ...]:
        return tuple(host for host in self.hosts if (self.operation, self.subject) != (REMOVE, host))

    def __str__(self) -> str:
        fault = f"{self.fault} on {self.target} for {self.hold} s" if self.target else self.fault
        return f"{f'{self.operation} {self.subject}'.strip()}, {fault}"


def servers_of(hosts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(host for host in hosts if host in SERVERS)


def _subjects(operation: str, members: tuple[str, ...]) -> tuple[str, ...]:
    if operation == GROW:
        return tuple(host for host in HOSTS if host not in members)
    if operation == REMOVE:
        spare = len(servers_of(members)) > _FEWEST_SERVERS
        return tuple(host for host in members if host == AGENT or (spare and host in SERVERS))
    return SUBJECTS[operation]


class _Deck:
    """No card is drawn again while another that can be played has not been drawn."""

    def __init__(self, chance: random.Random) -> None:
        self._chance = chance
        self._drawn: set[str] = set()

    def draw(self, playable: Sequence[str]) -> str:
        if self._drawn.issuperset(playable):
            self._drawn.clear()
        card = self._chance.choice([each for each in playable if each not in self._drawn])
        self._drawn.add(card)
        return card


def rounds(seed: int) -> Iterator[Round]:
    """Endless."""
    chance, members = random.Random(seed), tuple(sorted(FIRST_HOSTS))
    operations = _Deck(chance)
    subjects, faults = ({operation: _Deck(chance) for operation in OPERATIONS} for _ in range(2))
    for number in itertools.count(1):
        operation = operations.draw([each for each in OPERATIONS if _subjects(each, members)])
        subject, fault = subjects[operation].draw(_subjects(operation, members)), faults[operation].draw(FAULTS)
        hosts = tuple(sorted((*members, subject))) if operation == GROW else members
        # Half of the faults go for the host that joins or leaves, or else the server that will likely coordinate.
        busiest = subject if operation in (GROW, REMOVE) else servers_of(hosts)[0]
        target = busiest if chance.random() < 0.5 else chance.choice([host for host in hosts if host != WRITER])
        moment, hold = chance.random(), chance.randint(*_HOLD_SECONDS)
        drawn = Round(number, operation, subject, hosts, fault, "" if fault == KILL else target, moment, hold)
        yield drawn
        members = drawn.hosts_after
