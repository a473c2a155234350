import time
from dataclasses import replace

import openssl_tool as openssl
import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import leaves, node_certificates, supplied
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import rotation
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.rotation import rotation_start
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.rotation.rotation_start import (
    RotationRequest,
    check_resumes,
)
from builders import A1, DAY, NOW, S1, SERVER_TOKEN, real_record

ROOT = openssl.issue("root")
SERVER_CA = RotationRequest(("server",))


def begun(request, record, nodes=()):
    return rotation_start.begun(request, record, time.time(), nodes)


def supplying(constraints="CA:TRUE"):
    own = openssl.issue(
        "own", ROOT, extensions=f"basicConstraints=critical,{constraints} keyUsage=critical,keyCertSign"
    )
    return replace(SERVER_CA, authorities={"server": own.key + own.certificate + ROOT.certificate})


def steps(record, request):
    """The record at each step of a rotation, and at its end."""
    found = [begun(request, record)[0]]
    while found[-1].rotation.step:
        found.append(rotation.advance(found[-1]))
    return found


def presented(record):
    return node_certificates.issue(leaves.of(S1, record.settings), record, NOW)["pki/apiserver.crt"]


@pytest.mark.parametrize("through_a_supplied_ca", [False, True])
def test_holders_of_any_earlier_server_ca_still_verify_servers(through_a_supplied_ca):
    history = [real_record()]
    for request in (SERVER_CA, supplying() if through_a_supplied_ca else SERVER_CA, SERVER_CA):
        history.append(steps(history[-1], request)[-1])
    chain = presented(history[-1])
    assert len({record.pin for record in history}) == 4
    for record in history:
        assert openssl.verifies(chain, record.server_bundle(), "-x509_strict -purpose sslserver -verify_hostname s1")


def test_a_pod_from_before_verifies_servers_that_have_begun_to_sign():
    signing = steps(real_record(), SERVER_CA)[2]
    assert signing.pin == real_record().pin
    assert openssl.verifies(presented(signing), real_record().server_bundle(), "-x509_strict")


def test_what_a_retired_ca_signed_is_refused():
    assert not openssl.verifies(presented(real_record()), steps(real_record(), SERVER_CA)[-1].server_bundle())


def test_a_ca_that_cannot_cross_sign_is_told_at_stage():
    record, warnings = begun(SERVER_CA, steps(real_record(), supplying("CA:TRUE,pathlen:0"))[-1])
    assert record.keys["server"][-1].cross == ""
    assert "replaced by a generated one" in warnings[0]
    assert "path length 0" in warnings[1]


def test_by_default_the_four_cas_and_the_service_account_key_rotate():
    record = begun(RotationRequest(), real_record())[0]
    assert {part for part, keys in record.keys.items() if len(keys) == 2} == {
        "server",
        "client",
        "front_proxy",
        "etcd",
        "service_account",
    }


def test_what_is_already_in_use_starts_nothing():
    request = supplying()
    record = steps(real_record(), request)[-1]
    assert begun(request, record)[0] == record
    assert begun(RotationRequest(("token",), new_token=f"{SERVER_TOKEN}\n"), record) == (record, [])


def test_only_the_same_rotation_is_resumed():
    request = replace(supplying(), id="r1")
    for record in steps(real_record(), request)[:-1]:
        check_resumes(request, record, time.time())
        check_resumes(RotationRequest(), record, time.time())
    for other in (replace(request, id="r2"), RotationRequest(("token",)), supplying()):
        with pytest.raises(KeelError, match="Another rotation is under way: r1"):
            check_resumes(other, record, time.time())


def test_a_path_length_that_ends_the_lineage_is_told():
    first = steps(real_record(), supplying("CA:TRUE,pathlen:1"))[-1]
    second = steps(first, SERVER_CA)[-1]
    assert not any("does not reach" in each for each in begun(SERVER_CA, first)[1])
    assert any("does not reach" in each for each in begun(SERVER_CA, second)[1])
    assert not openssl.verifies(presented(steps(second, SERVER_CA)[-1]), first.server_bundle())


NEEDED = "localhost kubernetes default svc cluster.local kubekeel.invalid s1"
ONLY_CORP = "nameConstraints=critical,permitted;DNS:corp.example"
ONLY_S1 = "nameConstraints=critical," + ",".join(f"permitted;DNS:{name}" for name in NEEDED.split())


def constrained(on_root="", on_own="", part="server"):
    sections = "[successor]\nCN=successor\n"
    root = openssl.issue("limited", extensions=f"{openssl.AUTHORITY} {on_root}", sections=sections)
    own = openssl.issue("own", root, extensions=f"{openssl.AUTHORITY} {on_own}")
    return RotationRequest((part,), authorities={part: own.key + own.certificate + root.certificate})


def founded_on(request):
    keys = supplied.authorities(request.authorities, "", NOW + DAY, {})
    return replace(real_record(), keys={**real_record().keys, **{part: (key,) for part, key in keys.items()}})


@pytest.mark.parametrize("nodes", [(), (S1, A1)])
def test_a_new_ca_that_cannot_issue_what_it_must_is_refused(nodes):
    with pytest.raises(KeelError, match=r"^keel_server_ca .*apiserver.* kubernetes.default.svc,.* Nothing was changed"):
        begun(constrained(ONLY_CORP), real_record(), nodes)


@pytest.mark.parametrize("part", ["server", "client", "front_proxy", "etcd"])
def test_each_new_ca_is_tried(part):
    with pytest.raises(KeelError, match=f"^keel_{part}_ca .*extendedKeyUsage"):
        begun(constrained(on_own="extendedKeyUsage=codeSigning", part=part), real_record(), [S1])


def test_a_new_ca_must_permit_every_member():
    request = constrained(ONLY_S1)
    assert begun(request, real_record(), [S1])[0].keys["server"][-1].cross
    with pytest.raises(KeelError, match=r"kubelet-serving: .* a1\."):
        begun(request, real_record(), [S1, A1])


def test_an_unfit_ca_that_is_in_use_may_be_supplied_again():
    request = constrained(ONLY_CORP)
    record, warnings = begun(replace(request, parts=()), founded_on(request), [S1])
    assert "server" not in record.rotation.parts
    assert "client" in record.rotation.parts
    assert warnings == ["The server CA stays: keel_server_ca is the one in use."]


@pytest.mark.parametrize("way_out", [SERVER_CA, constrained(ONLY_S1)], ids=["generated", "supplied"])
@pytest.mark.parametrize(
    "limits", [(ONLY_CORP, ""), ("", ONLY_CORP), ("", "extendedKeyUsage=clientAuth"), ("1.2.3.4=critical,DER:0500", "")]
)
def test_a_cluster_rotates_away_from_an_unfit_ca_without_a_cross_certificate(limits, way_out):
    before = founded_on(constrained(*limits))
    assert not openssl.verifies(presented(before), before.server_bundle(), "-purpose sslserver")
    record, warnings = begun(way_out, before, [S1])
    assert record.keys["server"][-1].cross == ""
    assert "cannot vouch for the new one" in warnings[-1]
    assert "will hold before sign" in warnings[-1]
    assert "path length" not in warnings[-1]
    for record in steps(before, way_out)[2:]:
        assert openssl.verifies(presented(record), record.server_bundle(), "-purpose sslserver")


def test_a_constrained_ca_vouches_for_its_successor_only_if_it_permits_every_member():
    before = founded_on(constrained(ONLY_S1))
    assert begun(SERVER_CA, before, [S1])[0].keys["server"][-1].cross
    assert openssl.verifies(presented(steps(before, SERVER_CA)[-1]), before.server_bundle(), "-purpose sslserver")
    record, warnings = begun(SERVER_CA, before, [S1, A1])
    assert record.keys["server"][-1].cross == ""
    assert "rule out a1" in warnings[-1]


def test_a_ca_whose_constraints_rule_out_the_name_of_its_successor_does_not_vouch_for_it():
    before = founded_on(constrained("nameConstraints=excluded;dirName:successor"))
    successor = openssl.issue("successor")
    request = replace(SERVER_CA, authorities={"server": successor.key + successor.certificate})
    assert begun(request, before, [S1])[0].keys["server"][-1].cross == ""
    assert begun(SERVER_CA, before, [S1])[0].keys["server"][-1].cross
