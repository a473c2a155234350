import itertools

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import PARTS
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import Confirmation, Peer
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import rotation
from builders import A1, AGENT, S1, S2, named_key, paper_record
from hypothesis import given, settings
from hypothesis import strategies as st


class Cluster:
    """A node fetches, applies and confirms in separate steps; a crash is the next one not coming."""

    def __init__(self, parts):
        self.parts, self.record = parts, paper_record()
        self.members = [S1, S2]
        self.fetched = {each.name: self.record for each in self.members}
        self.running, self.confirmed = dict(self.fetched), {}

    def begin(self, _):
        if not self.record.rotation.step:
            number = self.record.generation
            keys = {part: named_key(f"{part}-{number}") for part in self.parts}
            self.record = rotation.begin(self.record, f"r{number}", keys)

    def advance(self, _):
        if self.record.rotation.step and not rotation.waiting(self.record, self.members, self.confirmed):
            self.record = rotation.advance(self.record)

    def roll_back(self, _):
        if self.record.rotation.step != "retire":
            self.record = rotation.roll_back(self.record)

    def reconfigure(self, _):
        self.record = self.record.changed()

    def join(self, _):
        name = f"a{len(self.members)}"
        self.members.append(Peer(name, "", AGENT))
        self.fetched[name] = self.running[name] = self.record

    def fetch(self, name):
        self.fetched[name] = self.record

    def apply(self, name):
        self.running[name] = self.fetched[name]

    def confirm(self, name):
        self.confirmed[name] = Confirmation(*self.running[name].version)

    def follow(self, name):
        self.fetch(name)
        self.apply(name)
        self.check()
        self.confirm(name)

    def round(self, _):
        for name in self.running:
            self.follow(name)
        self.advance(None)

    def check(self):
        for (one, other), part in itertools.product(itertools.product(self.running.values(), repeat=2), PARTS):
            assert one.signer(part) in other.trusted(part), (one.rotation, other.rotation)


moves = [
    "begin",
    "advance",
    "roll_back",
    "reconfigure",
    "join",
    "fetch",
    "apply",
    "confirm",
    "follow",
    "round",
    "round",
]


@settings(max_examples=150)
@given(
    st.sets(st.sampled_from(PARTS), min_size=1).map(sorted),
    st.lists(st.tuples(st.sampled_from(moves), st.integers(0, 4)), min_size=10, max_size=40),
)
def test_every_node_trusts_every_other_throughout_and_the_rotation_ends(parts, events):
    cluster = Cluster(parts)
    cluster.begin(None)
    for move, number in [*events, *[("round", 0)] * 6]:
        before = cluster.record
        getattr(cluster, move)(cluster.members[number % len(cluster.members)].name)
        cluster.check()
        assert cluster.record == before or cluster.record.version > before.version
    for record in cluster.running.values():
        assert record.rotation.step == ""
        assert [len(record.trusted(part)) for part in PARTS] == [1] * 7


def after(steps, parts=("server", "service_account")):
    record = rotation.begin(paper_record(), "r1", {part: named_key(f"{part}-1") for part in parts})
    for _ in range(steps):
        record = rotation.advance(record)
    return record


@pytest.mark.parametrize(
    ("steps", "phase", "bundle", "signer", "token_round"),
    [
        (0, "stage", "<server-0>", "server-0", 0),
        (1, "trust", "<server-0><server-1>", "server-0", 0),
        (2, "sign", "<server-0><server-1>", "server-1", 0),
        (3, "sign", "<server-0><server-1>", "server-1", 1),
        (4, "retire", "<server-1>", "server-1", 1),
        (5, "", "<server-1>", "server-1", 1),
    ],
)
def test_phases(steps, phase, bundle, signer, token_round):
    record = after(steps)
    assert (record.rotation.phase, record.server_bundle(), record.signer("server").id) == (phase, bundle, signer)
    assert record.pod_token_round == token_round
    assert record.client_bundle("client") == "<client-0>"


def test_a_finished_rotation_is_remembered_and_keeps_no_old_key():
    record = after(5)
    assert record.finished_rotations == ("r1",)
    assert [(key.id, key.secret) for key in record.lineage] == [("server-0", "")]


def test_kubelets_restart_only_for_a_new_service_account_key():
    assert after(5, ["client"]).pod_token_round == 0


@pytest.mark.parametrize("steps", range(4))
def test_a_rollback_ends_on_the_old_keys_and_frees_the_id(steps):
    record = rotation.roll_back(after(steps))
    assert record.rotation.phase == "rollback"
    assert rotation.roll_back(record) == record
    for _ in range(3):
        record = rotation.advance(record) if record.rotation.step else record
    assert (record.keys, record.lineage, record.finished_rotations) == (paper_record().keys, (), ())


def test_there_is_no_way_back_from_retire():
    with pytest.raises(KeelError, match="cannot be rolled back"):
        rotation.roll_back(after(4))


@pytest.mark.parametrize(
    ("until", "held"), [("stage", [0, 1, 2, 3]), ("trust", [1, 2, 3]), ("sign", [3]), ("retire", [])]
)
def test_holds(until, held):
    assert [steps for steps in range(6) if rotation.is_held(after(steps), until)] == held


def test_members_hold_a_step_by_name_and_only_an_agent_can_be_skipped():
    confirmed = {"s1": Confirmation(1, 3), "s2": Confirmation(1, 2)}
    assert rotation.waiting(after(1), [S1, S2, A1], confirmed) == ["a1", "s2"]
    assert rotation.waiting(after(1), [S1, S2, A1], confirmed, ["a1"]) == ["s2"]
    with pytest.raises(KeelError, match="s2 is a server"):
        rotation.waiting(after(1), [S1, S2, A1], confirmed, ["s2"])
