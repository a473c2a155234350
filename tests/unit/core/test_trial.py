import tempfile
from dataclasses import replace
from pathlib import Path

import openssl_tool as openssl
import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import AUTHORITIES
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import ClusterSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import Peer
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import (
    leaves,
    node_certificates,
    pki,
    supplied,
    trial,
)
from builders import A1, AGENT, DAY, NOW, S1, real_record

SETTINGS = ClusterSettings()
SECTIONS = """
[corp]
O=Corp
[nodes]
O=system:nodes
[a1]
O=system:nodes
CN=System:Node:A1
[admins]
O=kubekeel:admins
[own]
CN=own
"""
NEEDED = [
    *(f"DNS:{name}" for name in ("localhost", "kubernetes", "default", "svc", "cluster.local", "kubekeel.invalid")),
    *("DNS:s1", "DNS:a1", "DNS:corp.example"),
    *("IP:127.0.0.1/255.255.255.255", "IP:10.43.0.1/255.255.255.255", "IP:192.0.0.0/255.255.0.0"),
]
GOOD = "nameConstraints=critical," + ",".join(f"permitted;{name}" for name in NEEDED)
ONLY_CORP = "nameConstraints=critical,permitted;DNS:corp.example"
MANY = [S1, *(Peer(f"n{n}.corp.example", f"192.0.{n // 250}.{n % 250 + 1}", AGENT) for n in range(1000))]


def authority(where, extension="", **options):
    """A CA below a root and a middle CA, or `alone`. The one named by `where` gets the extension and options."""
    chain = []
    for name in ["alone"] if where == "alone" else ["root", "middle", "own"]:
        special = {"extensions": f"{openssl.AUTHORITY} {extension}", "sections": SECTIONS, **options}
        chain.insert(0, openssl.issue(name, chain[0] if chain else None, **(special if name == where else {})))
    pem = chain[0].key + "".join(each.certificate for each in chain)
    return supplied.authorities({"server": pem}, "", NOW + DAY, {})["server"]


def problem(part, key, nodes=(S1, A1), settings=SETTINGS):
    found = trial.problems({part: key}, nodes, settings, NOW)
    assert len(found) <= 1
    assert all(each.startswith(f"keel_{part}_ca ") for each in found)
    return "".join(found)


def openssl_accepts(part, key):
    record = replace(real_record(), keys={**real_record().keys, part: (key,)})
    public = pki.load_key(pki.new_key()).public_key()
    uses = []
    for leaf in (leaves.ADMIN, *leaves.of(S1, SETTINGS), *leaves.of(A1, SETTINGS)):
        if leaf.authority == part:
            uses += [(leaf, record.server_bundle(part), "-purpose sslserver")] if leaf.hosts else []
            uses += [(leaf, record.client_bundle(part), "-purpose sslclient -partial_chain")] if leaf.client else []
    return all(
        openssl.verifies(
            node_certificates.sign(leaf, public, record, NOW), bundle, f"-auth_level 2 -policy_check {options}"
        )
        for leaf, bundle, options in uses
    )


@pytest.mark.parametrize("where", ["root", "middle", "own", "alone"])
@pytest.mark.parametrize(
    ("extension", "options"),
    [
        ("", {}),
        (GOOD, {}),
        (ONLY_CORP, {}),
        ("nameConstraints=excluded;DNS:a1", {}),
        ("nameConstraints=permitted;IP:10.0.0.0/255.0.0.0", {}),
        ("nameConstraints=permitted;email:corp.example", {}),
        ("nameConstraints=permitted;dirName:corp", {}),
        ("nameConstraints=excluded;dirName:corp", {}),
        ("nameConstraints=excluded;dirName:a1", {}),
        ("nameConstraints=excluded;dirName:own", {}),
        ("extendedKeyUsage=serverAuth", {}),
        ("extendedKeyUsage=clientAuth", {}),
        ("extendedKeyUsage=critical,serverAuth,clientAuth", {}),
        ("1.2.3.4=critical,DER:0500", {}),
        ("1.2.3.4=DER:0500", {}),
        ("policyConstraints=critical,requireExplicitPolicy:0", {}),
        ("policyConstraints=critical,requireExplicitPolicy:5", {}),
        ("", {"algorithm": "rsa:1024"}),
        ("", {"options": "-sha1"}),
    ],
    ids=lambda each: str(each)[:50],
)
def test_the_verdict_is_that_of_openssl(where, extension, options):
    key = authority(where, extension, **options)
    assert {part: not problem(part, key) for part in AUTHORITIES} == {
        part: openssl_accepts(part, key) for part in AUTHORITIES
    }


@pytest.mark.parametrize(
    ("part", "where", "extension", "options", "words"),
    [
        ("server", "root", ONLY_CORP, {}, ["apiserver", "join", "CN=root", "kubernetes.default.svc,", "s1, a1."]),
        ("server", "middle", "nameConstraints=excluded;DNS:a1", {}, ["for kubelet-serving:", "CN=middle", "out a1."]),
        ("etcd", "own", "nameConstraints=excluded;IP:127.0.0.0/255.0.0.0", {}, ["for etcd:", "out 127.0.0.1."]),
        ("client", "own", "nameConstraints=excluded;dirName:admins", {}, ["for admin:", "CN=kubekeel-admin"]),
        ("client", "own", "nameConstraints=excluded;dirName:a1", {}, ["for kubelet:", "CN=system:node:a1"]),
        ("server", "root", "nameConstraints=excluded;dirName:own", {}, ["name constraints", "a CA"]),
        ("server", "root", "extendedKeyUsage=clientAuth", {}, ["apiserver", "extendedKeyUsage", "serverAuth"]),
        ("etcd", "own", "extendedKeyUsage=serverAuth", {}, ["etcd, etcd-client:", "clientAuth"]),
        ("front_proxy", "own", "1.2.3.4=critical,DER:0500", {}, ["front-proxy-client", "CN=own", "1.2.3.4"]),
        ("server", "root", "1.2.3.4=critical,DER:0500", {}, ["CN=root", "1.2.3.4"]),
        ("server", "own", "policyConstraints=requireExplicitPolicy:0", {}, ["requireExplicitPolicy"]),
        ("server", "root", "", {"algorithm": "rsa:1024"}, ["2048 bits"]),
        ("server", "middle", "", {"options": "-sha1"}, ["SHA-1"]),
        ("server", "own", f"{ONLY_CORP} extendedKeyUsage=clientAuth", {}, ["localhost", "serverAuth"]),
    ],
)
def test_the_problem_names_the_leaf_and_what_fails(part, where, extension, options, words):
    found = problem(part, authority(where, extension, **options))
    assert [word for word in words if word not in found] == [], found


@pytest.mark.parametrize(
    ("extension", "options", "word", "only_as_the_issuer"),
    [
        ("nameConstraints=critical,excluded;dirName:corp", {}, "critical name constraints", True),
        ("nsCertType=critical,sslCA", {}, "2.16.840.1.113730.1.1", True),
        ("subjectAltName=critical,dirName:corp", {}, "critical subjectAltName", True),
        ("nameConstraints=excluded;email:other.example.", {}, "other.example.", False),
        ("nameConstraints=excluded;URI:10.0.0.1", {}, "10.0.0.1", False),
        ("nameConstraints=excluded;DNS:other.example.", {}, "other.example.", False),
        ("", {"algorithm": "ec -pkeyopt ec_paramgen_curve:secp256k1"}, "secp256k1", False),
        ("", {"options": "-set_serial -5"}, "negative serial", False),
    ],
)
@pytest.mark.filterwarnings("ignore:Parsed a .*serial number")
def test_what_only_go_refuses(extension, options, word, only_as_the_issuer):
    own, root = authority("own", extension, **options), authority("root", extension, **options)
    assert openssl_accepts("server", own)
    assert all(word in problem(part, own) for part in AUTHORITIES)
    assert not problem("server", root) if only_as_the_issuer else word in problem("server", root)
    assert not problem("client", root)


def test_go_takes_no_huge_rsa_key_in_a_handshake():
    key = authority("root", algorithm="rsa:8200 -pkeyopt rsa_keygen_primes:5")
    assert "8192 bits" in problem("server", key)
    assert not problem("etcd", key)


def test_go_takes_no_other_purpose_for_server_auth():
    key = authority("own", "extendedKeyUsage=msSGC")
    assert openssl_accepts("server", key)
    assert "lacks serverAuth" in problem("server", key)


def test_go_takes_no_wildcard_that_covers_an_excluded_name():
    key = authority("own", "nameConstraints=excluded;DNS:Vault.corp.example,excluded;DNS:.other.example")
    assert "out *.corp.example." in problem("server", key, settings=replace(SETTINGS, tls_sans=("*.corp.example",)))
    assert not problem("server", key, settings=replace(SETTINGS, tls_sans=("*.api.corp.example", "*.example")))


def test_new_nodes_and_names_are_tried():
    key = authority("root", GOOD)
    assert not problem("server", key, settings=replace(SETTINGS, tls_sans=("*.api.corp.example",)))
    assert "out api.example." in problem("server", key, settings=replace(SETTINGS, tls_sans=("api.example",)))
    assert "out a2, 198.51.100.2." in problem("server", key, [Peer("a2", "198.51.100.2", AGENT)])


def test_without_nodes_the_names_that_every_cluster_needs_are_tried():
    assert not problem("server", authority("root", GOOD), ())
    assert "out localhost." in problem("etcd", authority("root", ONLY_CORP), ())


def test_a_ca_that_permits_the_names_in_the_problem_is_accepted():
    names = problem("server", authority("root", ONLY_CORP)).partition("rule out ")[2].partition(". ")[0].split(", ")
    key = authority("root", ONLY_CORP + "".join(f",permitted;DNS:{name}" for name in names))
    assert not problem("server", key)
    assert openssl_accepts("server", key)


def test_every_ca_is_reported_at_once():
    key = authority("own", "extendedKeyUsage=codeSigning")
    assert len(trial.problems(dict.fromkeys(AUTHORITIES, key), [S1], SETTINGS, NOW)) == 4


@pytest.fixture
def issued(monkeypatch):
    found, issue = [], pki.issue
    monkeypatch.setattr(pki, "issue", lambda leaf, *rest: found.append(leaf) or issue(leaf, *rest))
    return found


def test_generated_cas_cost_nothing(issued):
    assert trial.problems({part: keys[0] for part, keys in real_record().keys.items()}, MANY, SETTINGS, NOW) == []
    assert issued == []


@pytest.mark.parametrize(
    ("extension", "expected"),
    [
        (GOOD, ""),
        ("nameConstraints=excluded;dirName:corp", ""),
        ("nameConstraints=excluded;DNS:n987.corp.example", "out n987.corp.example."),
        ("nameConstraints=permitted;DNS:other.example,permitted;IP:10.0.0.0/255.0.0.0", "and more"),
        ("nameConstraints=excluded;dirName:nodes", "O=system:nodes"),
    ],
    ids=lambda each: each[:50],
)
def test_a_thousand_nodes_take_few_trials_and_few_words(issued, extension, expected):
    found = problem("server", authority("root", extension), MANY)
    assert expected in found
    assert bool(found) == bool(expected)
    assert len(found) < 700
    assert len(issued) < 100


def test_a_cas_key_is_loaded_once(monkeypatch):
    key, loaded, load = authority("own"), [], pki.load_key
    monkeypatch.setattr(pki, "load_key", lambda pem: loaded.append(pem) or load(pem))
    assert not problem("client", key)
    assert loaded.count(key.secret) == 1


def test_no_usable_key_is_written_and_no_file_is_left(monkeypatch, tmp_path):
    key, written, load = authority("own"), [], trial.ssl.SSLContext.load_cert_chain

    def watched(context, path, **options):
        written.append(Path(path).read_text())
        load(context, path, **options)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(trial.ssl.SSLContext, "load_cert_chain", watched)
    assert not problem("client", key)
    assert written
    assert all(text.count("PRIVATE KEY") == text.count("ENCRYPTED PRIVATE KEY") for text in written)
    assert list(tmp_path.iterdir()) == []


def test_a_ca_in_use_is_tried_on_new_nodes_and_names_unless_it_fails_already():
    def added(key, node, **settings):
        record = replace(real_record(), keys={**real_record().keys, "server": (key,)})
        return "".join(trial.added_problems(record, [node], ClusterSettings(**settings), NOW))

    fit, stranger = authority("root", GOOD), Peer("a9", "192.0.2.9", AGENT)
    assert added(fit, S1, tls_sans=("api.corp.example",)) == ""
    assert "rule out api.other.example" in added(fit, S1, tls_sans=("api.other.example",))
    assert "rule out a9" in added(fit, stranger)
    assert added(authority("root", ONLY_CORP), stranger) == ""
