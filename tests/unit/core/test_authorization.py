import json

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.revocation import authorization, rules, sessions
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.revocation.section import Revocation

ID = "c0123456789abcde"


def authorizers(revocations, **flags):
    theirs = authorization.of_flags(authorization.replaced({name: (word,) for name, word in flags.items()}))
    return json.loads(authorization.text(theirs, revocations))["authorizers"]


def test_with_nothing_revoked_no_request_pays_for_it():
    assert authorizers([Revocation("serial", "ff", 1, 0, ())]) == [
        {"type": "Node", "name": "node"},
        {"type": "RBAC", "name": "rbac"},
    ]


def test_the_operators_flags_become_the_same_authorizers_after_ours():
    flags = {"authorization_mode": "Node,Webhook,RBAC", "authorization-webhook-config-file": "/hook.yaml"}
    found = authorizers([Revocation("id", ID, 1, 0, ())], **flags, authorization_webhook_cache_authorized_ttl="0s")
    assert [each["name"] for each in found] == ["kubekeel-revoked-0", "node", "default", "rbac"]
    ours, theirs = found[0]["webhook"], found[2]["webhook"]
    assert (ours["failurePolicy"], theirs["failurePolicy"]) == ("Deny", "NoOpinion")
    assert (theirs["authorizedTTL"], theirs["unauthorizedTTL"]) == ("1ns", "30s")
    assert theirs["connectionInfo"]["kubeConfigFile"] == "/hook.yaml"


def test_the_longest_list_fits_into_expressions_that_an_api_server_takes():
    names = [str(number).ljust(64, '"') for number in range(rules.MOST)]
    found = authorizers([Revocation("user", name, 1, 0, ()) for name in names])[:-2]
    expressions = [each["webhook"]["matchConditions"][0]["expression"] for each in found]
    assert max(map(len, expressions)) < 100_000
    assert sum(each.count("kubekeel:after:0") for each in expressions) == rules.MOST


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (f" {ID.upper()} ,\r\nkubekeel:id:{ID}", [ID]),
        ("X509SHA256=" + "AB" * 32, ["ab" * 32]),
        (["User: Jo Doe", {"node": "A1"}], ["user:Jo Doe", "node:a1"]),
        ('["~/.kube/a:b"]', ["~/.kube/a:b"]),
    ],
)
def test_entries_as_people_type_them(typed, meant):
    assert variables.from_host({"keel_revoke": typed}) == ({"revoke": meant}, [])


@pytest.mark.parametrize("typed", ["user:", "node:a b", ["user:a\tb"], "user:" + "a" * 65, [["a"]], "a" * 5000])
def test_entries_that_mean_nothing(typed):
    (problem,) = variables.from_host({"keel_revoke": typed})[1]
    assert problem.startswith("keel_revoke ")


@pytest.mark.parametrize("group", ["kubekeel:after:99999999999", f"kubekeel:id:{ID}", "kubekeel:node:a1"])
def test_nobody_is_given_a_mark_as_a_group(group):
    assert "which is kubekeel's own" in variables.from_host({"keel_kubeconfig_groups": group})[1][0]


def test_a_client_cannot_hide_a_request_behind_one_that_has_ended():
    """It chooses the id of its requests."""

    def line(stage, moment, credential="X509SHA256=0"):
        user = {"username": "a<b", "groups": [], "extra": {authorization.CREDENTIAL_ID: [credential]}}
        event = {"auditID": "same", "stage": stage, "user": user, "sourceIPs": ["10.0.0.1", "::ffff:192.0.2.1"]}
        return json.dumps({**event, "requestReceivedTimestamp": f"1970-01-01T00:00:{moment}Z"})

    revoked = [Revocation("user", "a<b", 1, 0, ())]
    lines = [line("ResponseStarted", "01.5"), line("ResponseStarted", "03.25"), line("ResponseComplete", "04.000001")]
    found = sessions.requests([*lines, line("ResponseStarted", "05.0", "JTI=1"), lines[1][:50]], revoked, 2, {})
    assert [(each.ip, each.began) for each in found.values() if each.is_open] == [("192.0.2.1", 3.25)]
    assert sessions.words(revoked)[0] in '"username":"a\\u003cb"'
