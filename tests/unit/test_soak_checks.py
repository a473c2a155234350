"""The soak's checks of backups, credentials, policies and versions can fail."""

import types

import pytest

from soak import backups, credentials, policies, versions
from soak.schedule import Stage

HOSTS = ("s1", "w1")


def test_a_proof_must_count_the_workload_and_every_write():
    summary = '"All 330 Secrets decrypt.",\n"{} ConfigMap, {} Secret, 100\n Note.soak.test"'
    backups.judge_proof(summary.format(50, 330), 50)
    for output in (summary.format(49, 330), summary.format(50, 30), "The snapshot is not proved."):
        with pytest.raises(AssertionError, match="The snapshot lacks"):
            backups.judge_proof(output, 50)


def test_an_answer_from_a_denied_port_is_a_breach():
    lines = ["10:00:00", "10:00:01 10.42.0.5:8081", "10:00:02 10.42.0.5:8081 10.42.1.5:8083"]
    assert policies.breaches(lines, {8082, 8083}) == ["10.42.1.5:8083 at 10:00:02"]


@pytest.mark.parametrize(
    ("answers", "is_exact"),
    [("b:1 a:1", True), ("", False), ("a:1", False), ("a:1 b:2", False), ("a:1 b:1 b:2", False)],
)
def test_a_policy_is_in_effect_once_just_its_port_answers_everywhere(answers, is_exact):
    assert policies.has_exact_turn(["10:00:00 b:1", f"10:00:01 {answers}"], ("a", "b"), [1]) is is_exact


@pytest.mark.parametrize(
    ("owed", "said", "log", "error"),
    [
        ("revoked", "ok", "", "At s2, eve is ok, and must be revoked"),
        ("ok", "revoked", "", "At s2, eve is revoked, and must be ok"),
        ("ok", "You must be logged in", "", "At s2, eve is unknown, and must be ok"),
        ("revoked", "revoked", "admin 10:00:00 s1\neve 10:00:09 s2\n", "was let in 1 times"),
    ],
)
def test_one_server_that_judges_a_certificate_wrongly_fails_the_round(monkeypatch, owed, said, log, error):
    monkeypatch.setattr(credentials.people, "with_certificate", lambda *_: None)
    monkeypatch.setattr(credentials.people, "answer", lambda _cluster, _path, server: {"s2": said}.get(server, owed))
    monkeypatch.setattr(credentials.lab, "ssh", lambda *_: types.SimpleNamespace(stdout=log))
    held = credentials.Credentials(None)
    held.owed[credentials._Holder("eve", "", "")] = owed
    with pytest.raises(AssertionError, match=error):
        held.check(("s1", "s2"))


def test_a_trial_passes_for_no_other_stage(monkeypatch):
    monkeypatch.setattr(versions, "wait_for", lambda _what, condition, _seconds: condition())
    monkeypatch.setattr(versions.upgrades, "api_servers", lambda *_: [versions.NEW])
    monkeypatch.setattr(versions.upgrades, "run_as", lambda *_: {versions.OLD.rpartition(".")[0]})
    monkeypatch.setattr(versions.upgrades, "kubelets", lambda *_: dict.fromkeys(HOSTS, versions.OLD))
    versions.check(None, HOSTS, Stage.TRIAL)
    for stage in (Stage.OLD, Stage.NEW):
        with pytest.raises(AssertionError):
            versions.check(None, HOSTS, stage)
