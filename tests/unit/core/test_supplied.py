import itertools
from dataclasses import replace

import openssl_tool as openssl
import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import leaves, node_certificates, pki, supplied
from builders import DAY, NOW, real_record

ROOT = openssl.issue("root", days=3650)
OWN, SIBLING = openssl.issue("own", ROOT), openssl.issue("sibling", ROOT)
RSA = openssl.issue("rsa", ROOT, algorithm="rsa:2048")
LAST = "basicConstraints=critical,CA:TRUE,pathlen:0 keyUsage=critical,keyCertSign"
LATER = NOW + 3600


def bundle(own, *issuers):
    return own.key + "".join(each.certificate for each in (own, *issuers))


def read(pem, passphrase="", now=LATER):
    return supplied.authorities({"client": pem}, passphrase, now, {})["client"]


@pytest.mark.parametrize("separator", ["", "Bag Attributes\n    friendlyName: a-b\nsubject=CN = own\n"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\n    "])
def test_any_order_line_end_and_text_between_blocks(separator, line_end):
    for blocks in itertools.permutations([OWN.key, OWN.certificate, ROOT.certificate, SIBLING.certificate]):
        key = read(separator.join(blocks).replace("\n", line_end))
        assert (key.public, key.chain) == (OWN.certificate, ROOT.certificate)


@pytest.mark.parametrize("own", [OWN, RSA], ids=["ecdsa", "rsa"])
@pytest.mark.parametrize("form", ["", "-traditional", "-aes256", "-traditional -aes256"])
def test_every_form_of_key_signs(own, form):
    key = openssl.run(f"pkey -in key {form} -passout pass:sesame", key=own.key).stdout
    authority = read(bundle(replace(own, key=key), ROOT), "sesame\n")
    leaf = pki.issue(leaves.ADMIN, pki.load_key(pki.new_key()).public_key(), authority, NOW, DAY)
    assert openssl.verifies(leaf + own.certificate, ROOT.certificate, "-x509_strict")


def refusal(pem, *arguments):
    with pytest.raises(KeelError, match=r"^keel_client_ca .* Nothing was changed") as caught:
        read(pem, *arguments)
    assert "BEGIN" not in str(caught.value)
    return str(caught.value)


def test_wrong_keys():
    assert "does not match" in refusal(bundle(replace(OWN, key=SIBLING.key), ROOT))
    assert "0 private keys" in refusal(OWN.certificate + ROOT.certificate)
    assert "2 private keys" in refusal(bundle(OWN, ROOT) + ROOT.key)
    assert "RSA or ECDSA" in refusal(bundle(openssl.issue("ed", ROOT, algorithm="ed25519"), ROOT))


def test_a_missing_or_wrong_passphrase():
    pem = bundle(replace(OWN, key=openssl.run("pkey -in key -aes256 -passout pass:sesame", key=OWN.key).stdout), ROOT)
    assert "Set keel_ca_passphrase" in refusal(pem)
    assert "does not open" in refusal(pem, "barley")


@pytest.mark.parametrize(
    "extensions", ["basicConstraints=CA:FALSE", "basicConstraints=CA:TRUE keyUsage=digitalSignature"]
)
def test_a_certificate_that_is_no_ca(extensions):
    assert "CN=web, which is not a CA" in refusal(bundle(openssl.issue("web", ROOT, extensions=extensions), ROOT))


def test_validity():
    assert "CN=own, which expired" in refusal(bundle(OWN, ROOT), "", NOW + 400 * DAY)
    assert "not yet valid" in refusal(bundle(OWN, ROOT), "", NOW - DAY)


def test_broken_chains():
    assert "lacks the issuer CN=root" in refusal(bundle(OWN))
    assert "lacks the issuer CN=root" in refusal(bundle(OWN, openssl.issue("root")))
    last = openssl.issue("last", ROOT, extensions=LAST)
    assert "path length of CN=last" in refusal(bundle(openssl.issue("below", last), last, ROOT))


def test_one_ca_for_two_purposes():
    pem = bundle(OWN, ROOT)
    with pytest.raises(KeelError, match="two purposes"):
        supplied.authorities({"client": pem, "etcd": pem}, "", LATER, {})
    with pytest.raises(KeelError, match="two purposes"):
        supplied.authorities({"etcd": pem}, "", LATER, {"client": read(pem)})
    with pytest.raises(KeelError, match="issued by the client CA"):
        supplied.authorities({"client": pem, "etcd": bundle(openssl.issue("below", OWN), OWN, ROOT)}, "", LATER, {})


def test_a_sibling_ca_cannot_issue_an_administrator():
    key = read(bundle(OWN, ROOT))
    record = replace(real_record(), keys={**real_record().keys, "client": (key,), "server": (key,)})
    assert record.client_bundle("client") == OWN.certificate
    assert record.server_bundle() == OWN.certificate + ROOT.certificate
    ours = node_certificates.issue([leaves.ADMIN], record, NOW)["pki/admin.crt"]
    theirs = openssl.issue("admin", SIBLING, extensions="extendedKeyUsage=clientAuth").certificate
    assert openssl.verifies(ours, record.client_bundle("client"), "-partial_chain")
    assert not openssl.verifies(
        theirs + SIBLING.certificate + ROOT.certificate, record.client_bundle("client"), "-partial_chain"
    )


def test_the_issuer_of_a_kept_ca_is_refused():
    below = read(bundle(openssl.issue("below", OWN), OWN, ROOT))
    with pytest.raises(KeelError, match="has issued the etcd CA"):
        supplied.authorities({"client": bundle(OWN, ROOT)}, "", NOW + 3600, {"etcd": below})


def test_an_expired_certificate_before_its_renewal():
    command = "req -x509 -key pem -subj /CN=own -CA ca -CAkey key -days 1 -addext keyUsage=keyCertSign"
    old = openssl.run(command, pem=OWN.key, ca=ROOT.certificate, key=ROOT.key).stdout
    assert read(old + bundle(OWN, ROOT), now=NOW + 2 * DAY).public == OWN.certificate


@pytest.mark.parametrize(
    "extension",
    [
        "nameConstraints=permitted;IP:10.0.0.0/255.0.255.0",
        "subjectAltName=DER:3004a3023000",
    ],
    ids=["mask", "x400"],
)
def test_extensions_that_cannot_be_read(extension):
    own = openssl.issue("own", ROOT, extensions=f"{openssl.AUTHORITY} {extension}")
    assert "CN=own, whose extensions cannot be read" in refusal(bundle(own, ROOT))
