"""What happens in each round. It depends on the seed and the chosen operations alone."""

import collections
import enum
import itertools
import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from . import kinds

SERVERS, AGENT = ("s1", "s2", "s3", "s4"), "a1"
# The probe's agent. Operations reach it, and faults do not.
WRITER = "w1"
HOSTS = (*SERVERS, AGENT, WRITER)
# The loss of one server must leave etcd its quorum.
_FEWEST_SERVERS = 3
FIRST_HOSTS = (*SERVERS[:_FEWEST_SERVERS], WRITER)

GROW, REMOVE, RECONFIGURE, ROTATE = "grow", "remove", "reconfigure", "rotate"
SNAPSHOT, VERIFY, RECOVER, RESTORE = "snapshot", "verify_backup", "recover", "restore"
REVOKE, POLICY = "revoke", "policy"
TRIAL, BACK, UPGRADE = "trial", "back", "upgrade"
OPERATIONS = (
    *(GROW, REMOVE, RECONFIGURE, ROTATE, SNAPSHOT, VERIFY, RECOVER, RESTORE),
    *(REVOKE, POLICY, TRIAL, BACK, UPGRADE),
)
# Every other round has no operation: its faults strike a cluster at rest, and `site` must heal it.
HEAL = "heal"
EVERYTHING = (HEAL, *OPERATIONS)
# Each of these undoes the other, and cannot be played without it.
NEEDS = {REMOVE: GROW, BACK: TRIAL}
SUBJECTS = {
    RECONFIGURE: ("apiserver", "etcd", "kubelet", "scheduler"),
    ROTATE: ("token", "front_proxy", "client", "server", "etcd", "service_account", "encryption", "all"),
    VERIFY: ("file", "latest"),
    REVOKE: ("file", "id", "name"),
}
# By operation, the faults of which each round has one. A proof only reads, so what matters is what its end leaves open.
FIRST_FAULTS = {
    **dict.fromkeys(OPERATIONS, kinds.INTERRUPTING),
    VERIFY: (kinds.KILLED_DRILL, kinds.POWER_CUT),
    RECOVER: (kinds.KILLED_DRILL, *kinds.INTERRUPTING),
    POLICY: tuple(kind for kind in kinds.INTERRUPTING if kind != kinds.KILL),
}
_HOLD_SECONDS = (3, 20)
_SHARE_OF_PAIRS = 0.75


class Stage(enum.Enum):
    """How far the upgrade has come."""

    OLD = enum.auto()
    TRIAL = enum.auto()
    NEW = enum.auto()


@dataclass(frozen=True)
class State:
    """What the rounds so far have made of the cluster."""

    hosts: tuple[str, ...] = tuple(sorted(FIRST_HOSTS))
    stage: Stage = Stage.OLD
    # A restore of the latest snapshot leads to this stage.
    saved: Stage = Stage.OLD

    def after(self, operation: str, subject: str) -> "State":
        hosts = set(self.hosts) ^ ({subject} if operation in (GROW, REMOVE) else set())
        stages = {TRIAL: Stage.TRIAL, BACK: Stage.OLD, UPGRADE: Stage.NEW, RESTORE: self.saved}
        # A snapshot of the trial restores the old version.
        taken = Stage.NEW if self.stage is Stage.NEW else Stage.OLD
        return State(
            tuple(sorted(hosts)), stages.get(operation, self.stage), taken if operation == SNAPSHOT else self.saved
        )


@dataclass(frozen=True)
class Blow:
    kind: str
    # Empty for the controller, and for whichever server has a drill.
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
    after: State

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
    return SUBJECTS.get(operation, ("",))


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
    def __init__(self, seed: int, chosen: Collection[str]) -> None:
        self._chance, self._chosen = random.Random(seed), [each for each in OPERATIONS if each in chosen]
        self._decks: dict[tuple[str, ...], _Deck] = collections.defaultdict(lambda: _Deck(self._chance))
        self._played: collections.Counter[str] = collections.Counter()
        self._met: collections.Counter[tuple[str, str]] = collections.Counter()

    def _playable(self, state: State) -> list[str]:
        """Trials end in turn by going back and for good. A restore ends one only once both of those have come."""
        ends = [each for each in (BACK, UPGRADE) if each in self._chosen]
        end, is_on_trial = min(ends, key=lambda each: self._played[each], default=""), state.stage is Stage.TRIAL
        conditions = {
            TRIAL: state.stage is Stage.OLD,
            BACK: is_on_trial and end == BACK,
            UPGRADE: (is_on_trial and end == UPGRADE) if TRIAL in self._chosen else state.stage is Stage.OLD,
            RESTORE: not is_on_trial or all(self._played[each] for each in ends),
        }
        return [each for each in self._chosen if conditions.get(each, True) and _subjects(each, state.hosts)]

    def _first_kind(self, operation: str) -> str:
        """Of the faults that this operation has met least, it takes one that all operations have met least."""
        found = self._chance.sample(FIRST_FAULTS[operation], len(FIRST_FAULTS[operation]))
        kind = min(found, key=lambda kind: (self._met[operation, kind], self._met["", kind]))
        self._met.update([(operation, kind), ("", kind)])
        return kind

    def _blow(self, kind: str, hosts: Sequence[str], likely: str = "") -> Blow:
        if kind in (kinds.KILL, kinds.KILLED_DRILL):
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

    def at_rest(self, number: int, state: State) -> Round:
        hosts, deck = [host for host in state.hosts if host != WRITER], self._decks[HEAL,]
        blows = self._with_second(self._blow(deck.draw(kinds.AT_REST), hosts), deck, kinds.AT_REST, hosts)
        return Round(number, HEAL, "", state.hosts, blows, 0, self._chance.randint(*_HOLD_SECONDS), state)

    def at_work(self, number: int, state: State) -> Round | None:
        if not (playable := self._playable(state)):
            return None
        decks, members = self._decks, state.hosts
        operation = decks["operation",].draw(playable)
        self._played[operation] += 1
        subject = decks["subject", operation].draw(_subjects(operation, members))
        hosts = tuple(sorted((*members, subject))) if operation == GROW else members
        # Half of the faults go for the host that joins or leaves, or else the server that will likely coordinate.
        busiest = subject if operation in (GROW, REMOVE) else servers_of(hosts)[0]
        targets = [host for host in hosts if host != WRITER]
        # A proof runs on one host alone.
        first = self._blow(self._first_kind(operation), [busiest] if operation == VERIFY else targets, busiest)
        blows = self._with_second(first, decks["beside",], kinds.BESIDE, [host for host in targets if host != subject])
        # The killing of a drill finds its own moment.
        moment = 0 if first.kind == kinds.KILLED_DRILL else self._chance.random()
        hold = self._chance.randint(*_HOLD_SECONDS)
        return Round(number, operation, subject, hosts, blows, moment, hold, state.after(operation, subject))


def rounds(seed: int, chosen: Collection[str] = EVERYTHING) -> Iterator[Round]:
    """It ends only when nothing of what is chosen can be played any more."""
    dealer, state = _Dealer(seed, chosen), State()
    for number in itertools.count(1):
        drawn = None if HEAL in chosen and number % 2 else dealer.at_work(number, state)
        if drawn is None and HEAL not in chosen:
            return
        drawn = drawn or dealer.at_rest(number, state)
        yield drawn
        state = drawn.after
