"""The fixtures are what each format left on disks and in etcd. They are never regenerated."""

import json
from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.backups.notes import Copies, Proof
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import join_file
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import rollout, tokens
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.protocol import Answer, Refusal, Request
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import Key, Record, Rotation
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import (
    ClusterSettings,
    NodeSettings,
    Versions,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import (
    Claim,
    Confirmation,
    Identity,
    Member,
    NodeConfig,
    Peer,
    Prepared,
    ServerList,
    SnapshotNote,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.upgrade_state import UpgradeState
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.network.addresses import Book, Holder
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.network.tunnels import Notice, Tunnel
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import sealing
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.policy.rules import (
    Allow,
    Group,
    PodRules,
    Question,
    Rules,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.revocation.credential import Credential
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.revocation.section import Exposure, Revocation
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.restoring import Marker
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.s3 import Keys
from builders import A1, PASSWORD, REPOSITORY, S1, S2, SERVER_TOKEN

PIN = "ab" * 32
JOIN_SECRET = "0123456789ab." + "fedcba9876543210" * 3
GOAL = rollout.Goal("1.34.3", {"containerd_version": "2.1.9"})
RULES = rollout.Rules(2, 60, True, 30, "https://mirror.example")
VERSIONS = Versions("1.33.2", "3.5.21")
RECORD = Record(
    cluster_id="c1",
    name="prod",
    epoch=2,
    generation=7,
    keys={
        "server": (Key("old", "old key", "old CA", "root"), Key("new", "new key", "new CA", cross="cross")),
        **{
            part: (Key(part, f"{part} key", f"{part} public"),)
            for part in ("client", "front_proxy", "etcd", "service_account")
        },
        "encryption": (Key("e1", "encryption key"),),
        "token": (Key("salt", SERVER_TOKEN),),
    },
    settings=ClusterSettings(
        ("10.50.0.0/16",),
        ("10.51.0.0/16",),
        "prod.local",
        "none",
        False,
        "https://api.example:6443",
        "192.0.2.100",
        ("api.example",),
        7200,
        "dns:1",
    ),
    versions=VERSIONS,
    lineage=(Key("first", public="first CA"),),
    rotation=Rotation("r2", ("server",), "trust", 6, 1700000000),
    finished_rotations=("r1",),
    pod_token_round=1,
)
NODE_SETTINGS = NodeSettings(
    {"zone": "a"}, ("gpu:NoSchedule",), *({"v": (str(level),)} for level in range(1, 7)), {"maxPods": 50}, "pause:1"
)
STORED = {
    "identity": Identity(S1, "c1", 2, "founded", complete=True),
    "node-config": NodeConfig(NODE_SETTINGS, VERSIONS, "/opt/kubekeel/node/1.pyz", ("https://lb.example:9345",)),
    "trust": RECORD.public(),
    "directory": ServerList((S1, S2)),
    "server": Peer("s1", "192.0.2.1", ("etcd", "control_plane", "worker")),
    "member": Member(A1, "digest", 1700000000, registered=True),
    "confirmation": Confirmation(2, 7, 1800000000),
    "join-token": tokens.JoinToken("0123456789ab", "digest", 1700000000, 1700086400, revoked=True, names=("a1",)),
    "claim": Claim("s1 (192.0.2.1)"),
    "prepared": Prepared({"node_labels": {"zone": "a"}}),
    "request": Request(A1, PASSWORD, JOIN_SECRET, True, {"kubelet": "CSR"}, Confirmation(2, 7, 1800000000)),
    "answer": Answer("disk", RECORD.public(), ServerList((S1,)), "sealed", {"kubelet": "certificate"}),
    "snapshot-note": SnapshotNote("s1", "a.db", 1700000000),
    "restore-marker": Marker("latest", "staged", "sealed"),
    "s3-keys": Keys("access", "secret"),
    "refusal": Refusal("wrong_token", "The token is wrong."),
}
RECORD_2 = replace(RECORD, settings=replace(RECORD.settings, vxlan_port=4789))
NODE_SETTINGS_2 = replace(
    NODE_SETTINGS,
    containerd_version="2.1.9",
    runc_version="1.3.6",
    containerd_config={"root": "/data/containerd"},
    dns_servers=("192.0.2.53",),
    open_firewall=False,
)
DUAL = replace(S1, second_ip="2001:db8::1")
STORED_2 = {
    "node-config": replace(STORED["node-config"], settings=NODE_SETTINGS_2),
    "trust": RECORD_2.public(),
    "answer": replace(STORED["answer"], trust=RECORD_2.public()),
    "server": DUAL,
    "directory": ServerList((DUAL, S2)),
    "identity": replace(STORED["identity"], node=DUAL),
    "member": replace(STORED["member"], node=DUAL),
    "request": replace(STORED["request"], node=DUAL),
}
RECORD_3 = replace(RECORD, line=1700000000)
STORED_3 = {
    "node-config": replace(STORED["node-config"], settings=replace(NODE_SETTINGS, s3_ca="the store's CA")),
    "trust": RECORD_3.public(),
    "restore-marker": replace(STORED["restore-marker"], notes=("The data is from a.db.",)),
    "snapshot-copies": Copies("a store", 1700000000, ("a.db",), "It is full."),
    "snapshot-proof": Proof(1700000000, 1700086400, "It is damaged."),
    "record-with-revocations": replace(
        RECORD_3,
        revocations=(Revocation("node", "s3", 1700000000, 1731536000, ("client",), ("192.0.2.3",)),),
        exposures=(Exposure("s3", ("old", "salt"), answered=True),),
    ),
    "trust-with-pod-network": replace(
        RECORD,
        settings=replace(
            RECORD.settings, pod_access_from=("192.0.2.0/24",), pod_encryption=False, wireguard_port=51820
        ),
    ).public(),
    "pod-rules": Rules(
        "digest",
        {"uid": PodRules("list")},
        {"list": (Allow("group", "tcp", 80, 81),)},
        {"group": Group("its digest", "10.42.1.2")},
    ),
    "pod-question": Question("a1", "password", {"uid": "default"}, "digest", ("its digest",), "uid"),
    "pod-addresses": Book(
        {"10.42.2.2": Holder("uid", "default", "sandbox", "veth1", "02:00:00:00:00:01", "/run/netns/cni-1", 1700000000)}
    ),
    "tunnel": Tunnel("wireguard", True, ("10.42.2.0/24",), ("192.0.2.1",), ("10.42.1.0",)),
    "rollout": rollout.Rollout(
        2, GOAL, RULES, {"a1": rollout.Turn(rollout.Stage.DRAIN, 5, 9, True, ("uid",))}, {"a2": "no room"}, 4
    ),
    "rollout-question": rollout.Question(
        "a1", PASSWORD, JOIN_SECRET, GOAL, True, True, "no room", ("uid/data",), "x86_64", ("/a",), ("pause:1",), 7
    ),
    "rollout-reply": rollout.Reply(GOAL, RULES, rollout.Stage.FETCH, {"/a": rollout.File(3, PIN)}),
    "tunnel-notice": Notice("wireguard", "vxlan", "key", "next key", 8473, "", ("a2",)),
    "credential": Credential("c0123456789abcde", "alice", ("dev",), PIN, "client", 1700000000, 1700028800, "s1"),
    "confirmation": replace(STORED["confirmation"], has_marks=True, etcd_serials=("1f",)),
}


def fixture(name, number=1):
    return (REPOSITORY / f"tests/fixtures/format-{number}" / name).read_text()


def edited(name, **fields):
    return json.dumps({**json.loads(fixture(name)), **fields})


@pytest.mark.parametrize("name", STORED)
def test_format_1_opens(name):
    assert formats.loads(type(STORED[name]), fixture(f"{name}.json"), name) == STORED[name]


@pytest.mark.parametrize("name", STORED_2)
def test_format_2_opens(name):
    assert formats.loads(type(STORED_2[name]), fixture(f"{name}.json", 2), name) == STORED_2[name]
    assert json.loads(formats.dumps(STORED_2[name]))["format"] == 2


@pytest.mark.parametrize("name", STORED_3)
def test_format_3_opens(name):
    assert formats.loads(type(STORED_3[name]), fixture(f"{name}.json", 3), name) == STORED_3[name]
    assert json.loads(formats.dumps(STORED_3[name]))["format"] == formats.NEWEST[STORED_3[name].KIND]


@pytest.mark.parametrize("name", ["trust", "trust-with-pod-network", "record-with-revocations"])
def test_a_record_of_format_3_leaves_the_answer_open_to_earlier_agents(name):
    answer = replace(STORED["answer"], trust=replace(STORED_3[name], upgrade=UpgradeState("finished")).public())
    assert json.loads(formats.dumps(answer))["format"] == 1
    assert formats.loads(Answer, formats.dumps(answer), name) == answer


@pytest.mark.parametrize("name", STORED)
def test_what_is_written_reads_back(name):
    assert formats.loads(type(STORED[name]), formats.dumps(STORED[name]), name) == STORED[name]


@pytest.mark.parametrize("name", STORED)
def test_a_newer_format_is_refused(name):
    newer = formats.NEWEST[STORED[name].KIND] + 1
    with pytest.raises(formats.NewerFormatError, match=f"{name} has format {newer}.*Use a newer release"):
        formats.loads(type(STORED[name]), json.dumps({"format": newer, "laid out": "differently"}), name)


@pytest.mark.parametrize("name", STORED)
def test_what_format_1_can_hold_is_written_in_it(name):
    assert json.loads(formats.dumps(STORED[name]))["format"] == 1


def test_the_sealed_record():
    assert sealing.unseal(fixture("record.sealed"), [SERVER_TOKEN]) == RECORD
    assert sealing.unseal(fixture("record.sealed", 2), [SERVER_TOKEN]) == RECORD_2
    with pytest.raises(formats.NewerFormatError):
        sealing.unseal(edited("record.sealed", format=2), [SERVER_TOKEN])


def test_token_text():
    agent, server = fixture("tokens.txt").splitlines()
    assert tokens.parse(agent) == tokens.Token(JOIN_SECRET, PIN, "agent")
    assert tokens.parse(server) == tokens.Token(SERVER_TOKEN, PIN, "server")
    with pytest.raises(KeelError, match="newer release"):
        tokens.parse(agent.replace("keel1", "keel2"))


def test_the_join_file():
    given = {
        "join_url": ["https://s1.example:9345", "https://192.0.2.2:443"],
        "node_labels": {"spot": "no", "rack": "007"},
        "node_taints": ["gpu=true:NoSchedule"],
        "kubelet_args": {"v": ["2"]},
        "kubelet_config": {"maxPods": 50},
    }
    assert join_file.parse(fixture("join.yaml")) == join_file.JoinFile(
        ("worker",), given, f"keel1:{PIN}:agent:{JOIN_SECRET}"
    )
    with pytest.raises(KeelError, match="format is newer"):
        join_file.parse(fixture("join.yaml").replace("format: 1", "format: 2"))


def test_an_unknown_field_is_passed_over():
    assert formats.loads(Claim, edited("claim.json", later="field"), "It") == Claim("s1 (192.0.2.1)")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        pytest.param("[" * 100000, "not JSON", id="deep"),
        ("[]", "no format version"),
        ('{"format": true}', "no format version"),
        ('{"format": 1, "epoch": 1}', "generation is missing"),
        ('{"format": 1, "epoch": true, "generation": 1}', "epoch has the wrong type"),
    ],
)
def test_damage_is_named(text, cause):
    with pytest.raises(KeelError, match=f"The file is damaged: .*{cause}"):
        formats.loads(Confirmation, text, "The file")
