"""The samples were made by etcd 3.5 and by the program age. The scenario `backups` has age open what we seal."""

import gzip
import io
import random

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.backups import age, bolt, latest, names
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.backups.latest import Owner
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import parsers
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki.sealing import WrongTokenError
from builders import REPOSITORY, SERVER_TOKEN

SAMPLES = REPOSITORY / "tests/fixtures/format-3"
CHUNK = 1 << 16


@pytest.fixture
def cheap(monkeypatch):
    monkeypatch.setattr(age, "WORK", 1)


def opened(data, *tokens):
    return age.Opened(io.BytesIO(data), len(data), tokens or [SERVER_TOKEN])


def whole(data):
    found = opened(data)
    return found.read(0, found.size + 1)


def sealed(data):
    return b"".join(age.sealed(io.BytesIO(data), SERVER_TOKEN))


def test_what_age_has_sealed_opens():
    assert whole((SAMPLES / "text.age").read_bytes()) == b"sealed by age\n"


@pytest.mark.parametrize("size", [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 3 * CHUNK, 3 * CHUNK + 77])
def test_any_part_of_a_sealed_file_reads_back(cheap, size):
    chance = random.Random(size)
    data = chance.randbytes(size)
    found = opened(sealed(data), "another token", SERVER_TOKEN)
    assert (found.size, whole(sealed(data))) == (size, data)
    for _ in range(30):
        offset, count = chance.randint(0, size), chance.randint(1, 2 * CHUNK)
        assert found.read(offset, count) == data[offset : offset + count]


def test_no_changed_byte_and_no_cut_passes(cheap):
    data = sealed(bytes(2 * CHUNK + 5))
    header = len(data) - 2 * CHUNK - 5 - 3 * 16
    # The last letter of a field in base64 has bits to spare, of which this flips none.
    changed = [
        data[:at] + bytes([data[at] ^ 0x80]) + data[at + 1 :] for at in (*range(header + 2), CHUNK, len(data) - 1)
    ]
    cut = [data[:at] for at in (0, 30, header - 1, header, header + CHUNK + 16, header + 2 * CHUNK + 32, len(data) - 1)]
    for each in (*changed, *cut, data + b"!"):
        with pytest.raises(age.DamagedError):
            whole(each)


def test_a_wrong_token_and_a_costly_header_are_refused(cheap):
    with pytest.raises(WrongTokenError):
        opened(sealed(b"data"), "another token")
    with pytest.raises(age.DamagedError, match="work factor"):
        opened(sealed(b"data").replace(b" 1\n", b" 30\n", 1))


def keys_of(data):
    return bolt.keys_below(lambda offset, count: data[offset : offset + count], "/kubekeel/")


def test_the_newest_values_are_read_from_a_database_of_etcd():
    keys = keys_of(gzip.decompress((SAMPLES / "etcd.db.gz").read_bytes()))
    members = {f"/kubekeel/members/{number}": f"member {number}" for number in range(100) if number != 7}
    long = {f"/kubekeel/{'long' * 60}": "a long key", "/kubekeel/empty": "", "/kubekeel/record": "second" * 3000}
    assert (keys.values, keys.revision) == ({**members, **long}, 207)


def test_a_damaged_database_is_refused_or_read_but_never_crashes():
    data, chance = gzip.decompress((SAMPLES / "etcd.db.gz").read_bytes()), random.Random(0)
    refused = 0
    for _ in range(200):
        damaged = bytearray(data)
        at = chance.randrange(len(data) >> 12) * 4096 + chance.randrange(64)
        damaged[at : at + 4] = chance.randbytes(4)
        try:
            keys_of(bytes(damaged))
        except KeelError:
            refused += 1
    assert 0 < refused < 200


def named(day, line=0, epoch=1, cluster_id="aaaaaaaa", kind="scheduled", cluster="prod"):
    facts = f"line{line}-epoch{epoch}-k8s1.34.3-etcd3.5.26"
    return names.read(f"s3://b/{cluster}_s1_{kind}_202701{day:02}T000000Z_{facts}_{cluster_id}.db.age")


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("prod_s1.example_manual_20270115T080000Z.db", ("prod", "s1.example", "manual", "", 1800000000)),
        ("prod_s1_scheduled_20270115T080000Z_ab12cd34.db", ("prod", "s1", "scheduled", "ab12cd34", 1800000000)),
        ("rotation-1-7-stage_ab12cd34.db", ("", "", "rotation", "ab12cd34", 5)),
        ("prod_s1_manual_20271315T080000Z.db", ("prod", "s1", "manual", "", 5)),
        ("monday.db", ("", "", "", "", 5)),
    ],
)
def test_names_of_earlier_releases_and_of_people(name, told):
    found = names.read(f"/a/{name}", 5)
    assert (found.cluster, found.node, found.kind, found.cluster_id, found.taken) == told


def test_latest_is_the_newest_of_the_hosts_line_and_of_its_last_epoch():
    own, owner = named(3, epoch=9), Owner("aaaaaaaa11", 0)
    others = [
        named(2, epoch=9),
        named(5),
        named(6, line=77, epoch=77),
        named(7, cluster_id="bb"),
        named(8, epoch=9, kind="aside"),
    ]
    assert latest.choose([*others, own], owner) == own
    with pytest.raises(latest.NoSnapshotError, match="No snapshot in reach is of the line"):
        latest.choose(others[2:4], owner)


def test_blank_hosts_take_the_only_line_of_the_cluster_that_they_name():
    old = names.read("prod_s1_manual_20200101T000000Z.db")
    assert latest.choose([old, named(1), named(2, cluster="test", cluster_id="bb")], Owner(name="prod")) == named(1)
    assert latest.choose([old], Owner()) == old
    with pytest.raises(KeelError, match="2 lines"):
        latest.choose([named(1), named(2, cluster_id="bb")], Owner(name="prod"))


@pytest.mark.parametrize("typed", ["s3://bucket/a/b/", "S3://bucket//a/./b", " s3:///bucket/a//b// "])
def test_a_folder_is_the_same_however_it_is_typed(typed):
    assert parsers.s3_url(typed) == "s3://bucket/a/b"
