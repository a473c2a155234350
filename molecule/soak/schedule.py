"""What happens in each round. It depends on the seed alone."""

import collections
import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from . import kinds

SERVERS, AGENT = ("s1", "s2", "s3", "s4"), "a1"
# The probe's agent. Operations reach it, and faults do not.
WRITER = "w1"
HOSTS = (*SERVERS, AGENT, WRITER)
# The loss of one server must leave etcd its quorum.
_FEWEST_SERVERS = 3
FIRST_HOSTS = (*SERVERS[:_FEWEST_SERVERS], WRITER)

GROW, REMOVE, RECONFIGURE, ROTATE, SNAPSHOT, RESTORE = OPERATIONS = (
    *("grow", "remove", "reconfigure"),
    *("rotate", "snapshot", "restore"),
)
# Every other round has no operation: its faults strike a cluster at rest, and `site` must heal it.
HEAL = "heal"
SUBJECTS = {
    RECONFIGURE: ("apiserver", "etcd", "kubelet", "scheduler"),
    ROTATE: ("token", "front_proxy", "client", "server", "etcd", "service_account", "encryption", "all"),
    SNAPSHOT: ("",),
    RESTORE: ("",),
}
_HOLD_SECONDS = (3, 20)
_SHARE_OF_PAIRS = 0.75


@dataclass(frozen=True)
class Blow:
    kind: str
    # Empty for the controller.
    target: str
    detail: str

    def __str__(self) -> str:
        return self.kind + (f" ({self.detail})" if self.detail else "") + (f" on {self.target}" if self.target else "")


@dataclass(frozen=True)
class Round:
    number: int
    operation: str
    # A host, a component or a secret.
    subject: str
    # The inventory, which includes a host that joins or leaves.
    hosts: tuple[str, ...]
    # One or two, on different hosts.
    blows: tuple[Blow, ...]
    # How far into the operation they strike, from 0 to 1, and the seconds until a passing one is mended.
    moment: float
    hold: int

    @property
    def hosts_after(self) -> tuple[str, ...]:
        return tuple(host for host in self.hosts if (self.operation, self.subject) != (REMOVE, host))

    def __str__(self) -> str:
        return f"{f'{self.operation} {self.subject}'.strip()}: {' and '.join(map(str, self.blows))}"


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


class _Dealer:
    def __init__(self, seed: int) -> None:
        self._chance = random.Random(seed)
        self._decks: dict[tuple[str, ...], _Deck] = collections.defaultdict(lambda: _Deck(self._chance))

    def _blow(self, kind: str, hosts: Sequence[str], likely: str = "") -> Blow:
        if kind == kinds.KILL:
            return Blow(kind, "", "")
        details = kinds.DETAILS.get(kind, ("",))
        detail = self._decks["detail", kind].draw(details)
        if kind in kinds.OF_SERVERS or detail in kinds.SERVER_UNITS:
            hosts = servers_of(tuple(hosts))
        return Blow(kind, likely if likely and self._chance.random() < 0.5 else self._chance.choice(hosts), detail)

    def _with_second(self, first: Blow, deck: _Deck, allowed: Sequence[str], hosts: Sequence[str]) -> tuple[Blow, ...]:
        if self._chance.random() >= _SHARE_OF_PAIRS:
            return (first,)
        kind = deck.draw([each for each in allowed if not (each in kinds.GRAVE and first.kind in kinds.GRAVE)])
        return first, self._blow(kind, [host for host in hosts if host != first.target])

    def at_rest(self, number: int, members: tuple[str, ...]) -> Round:
        hosts, deck = [host for host in members if host != WRITER], self._decks[HEAL,]
        blows = self._with_second(self._blow(deck.draw(kinds.AT_REST), hosts), deck, kinds.AT_REST, hosts)
        return Round(number, HEAL, "", members, blows, 0, self._chance.randint(*_HOLD_SECONDS))

    def at_work(self, number: int, members: tuple[str, ...]) -> Round:
        decks = self._decks
        operation = decks["operation",].draw([each for each in OPERATIONS if _subjects(each, members)])
        subject = decks["subject", operation].draw(_subjects(operation, members))
        hosts = tuple(sorted((*members, subject))) if operation == GROW else members
        # Half of the faults go for the host that joins or leaves, or else the server that will likely coordinate.
        busiest = subject if operation in (GROW, REMOVE) else servers_of(hosts)[0]
        targets = [host for host in hosts if host != WRITER]
        first = self._blow(decks["fault", operation].draw(kinds.INTERRUPTING), targets, busiest)
        blows = self._with_second(first, decks["beside",], kinds.BESIDE, [host for host in targets if host != subject])
        moment, hold = self._chance.random(), self._chance.randint(*_HOLD_SECONDS)
        return Round(number, operation, subject, hosts, blows, moment, hold)


def rounds(seed: int) -> Iterator[Round]:
    """Endless."""
    dealer, members = _Dealer(seed), tuple(sorted(FIRST_HOSTS))
    for number in itertools.count(1):
        drawn = (dealer.at_rest if number % 2 else dealer.at_work)(number, members)
        yield drawn
        members = drawn.hosts_after
