import contextlib
import json
from types import SimpleNamespace

import pytest
import yaml
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import kube, web
from hypothesis import example, given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (403, "forbidden with 429", kube.RejectedError),
        (429, "Cannot evict pod", kube.TooManyRequestsError),
        (500, "failed calling webhook", UnreachableError),
        (500, "failed to create typed patch object (default/a; /v1, Kind=Pod)", kube.RejectedError),
    ],
)
def test_an_answer_becomes_an_error_of_its_own_type(monkeypatch, status, message, kind):
    response = SimpleNamespace(status=status, read=json.dumps({"message": message}).encode)
    monkeypatch.setattr(web, "as_leaf", lambda *_: None)
    monkeypatch.setattr(web.Connection, "exchange", lambda *_, **__: contextlib.nullcontext(response))
    with pytest.raises(KeelError) as caught:
        kube.Kube().get("/api")
    assert type(caught.value) is kind
    assert message in str(caught.value)


@given(st.text())
@example("🔥 é \x7f \x85 \u2028 \uffff")
def test_a_body_means_the_same_as_json_and_as_yaml(text):
    sent = kube.as_yaml({"title": text}).encode()
    assert json.loads(sent) == yaml.safe_load(sent) == {"title": text}
