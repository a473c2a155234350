"""Whatever a parser is given, only a KeelError comes out, and its message holds no secret."""

import contextlib
import json

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import join_file, variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import tokens
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.protocol import Request
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import sealing
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import admission
from builders import PASSWORD, REPOSITORY, SERVER_TOKEN
from hypothesis import given, settings
from hypothesis import strategies as st

FIXTURES = REPOSITORY / "tests/fixtures/format-1"
SECRET = "fedcba9876543210" * 3
TOKEN = f"keel1:{'ab' * 32}:agent:0123456789ab.{SECRET}"

noise = st.text(":-[]{}#&*!,'\"\\ \t\r\n\x00\ufeff\ud800=%/@.a1é", max_size=6)
words = noise | st.sampled_from(
    [
        "yes",
        "v1.34.3",
        "10.0.0.0/16",
        "192.0.2.1",
        "::1",
        "[::1]:1",
        "A.example.",
        "90s",
        "a=b",
        "k=:NoSchedule",
        "--v=2",
    ]
)
documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)


@contextlib.contextmanager
def refuses_without(*secrets):
    try:
        yield
    except KeelError as error:
        assert not [secret for secret in secrets if secret in str(error)]


@st.composite
def spliced(draw, text):
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(noise) + text[start + draw(st.integers(0, 8)) :]


@st.composite
def with_a_value_replaced(draw, document):
    if not isinstance(document, (dict, list)) or draw(st.integers(0, 5)) == 5:
        return draw(documents)
    copy = document.copy()
    key = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = draw(with_a_value_replaced(copy[key]))
    return copy


def damaged(name):
    text = (FIXTURES / name).read_text()
    return spliced(text) | with_a_value_replaced(json.loads(text)).map(json.dumps)


@given(spliced(TOKEN))
def test_tokens(text):
    with refuses_without(SECRET[:16]):
        token = tokens.parse(text)
        assert tokens.parse(token.text()) == token


@settings(max_examples=60)
@given(damaged("record.sealed"))
def test_a_damaged_record_is_refused_or_opens_unchanged(text):
    with refuses_without(SERVER_TOKEN):
        assert sealing.unseal(text, [SERVER_TOKEN]).version == (2, 7)


@settings(max_examples=250)
@given(damaged("request.json") | st.binary(max_size=20))
def test_requests(text):
    with refuses_without(SECRET, PASSWORD):
        admission.check_form(formats.loads(Request, text, "The request"))


@settings(max_examples=200)
@given(spliced((FIXTURES / "join.yaml").read_text()))
def test_join_files(text):
    with refuses_without(SECRET[:16]):
        join_file.parse(text)


@settings(max_examples=150)
@given(documents, spliced(TOKEN))
def test_every_variable_takes_any_value_and_is_normalised_for_good(value, secret):
    secrets = {f"keel_{name}": secret for name in variables.SECRET_PARSERS}
    found, problems = variables.from_host({**{f"keel_{name}": value for name in variables.PARSERS}, **secrets})
    assert SECRET[:16] not in repr((found, problems))
    assert variables.normalise(json.loads(json.dumps(found))) == found


@pytest.mark.parametrize("text", ["a: !!bool x", "a: !!int ''", "a: !!binary eA==", r'a: "\UFFFFFFFF"'])
def test_yaml_tags_and_escapes_that_break_the_parser(text):
    with pytest.raises(KeelError, match="not valid YAML"):
        join_file.parse(f"kubelet_config:\n  {text}")
