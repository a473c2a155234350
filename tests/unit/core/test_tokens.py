import base64

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, RefusedError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import tokens
from builders import SERVER_TOKEN

PIN = "ab" * 32


@pytest.mark.parametrize("form", ["{}\n", "{}\r\n", " {} ", "\ufeff{}"])
def test_a_token_from_a_file_is_the_same_token(form):
    assert tokens.server_secret(form.format(SERVER_TOKEN)) == SERVER_TOKEN


def test_a_join_token_carries_its_pin_and_is_stored_hashed():
    token, kept = tokens.mint(PIN, 1000, 60)
    read = tokens.parse(token.text())
    assert (read.pin, read.role, tokens.join_token_id(read.secret)) == (PIN, "agent", kept.id)
    assert token.secret.partition(".")[2] not in repr((token, kept))


def test_a_join_token_is_no_server_token_and_must_be_whole():
    text = tokens.mint(PIN, 1000, 60)[0].text()
    with pytest.raises(KeelError, match="needs the server token"):
        tokens.server_secret(text)
    with pytest.raises(KeelError, match="cut short"):
        tokens.parse(text[:-1])


def test_a_join_token_expires_unless_told_not_to():
    assert [tokens.mint(PIN, 1000, 60)[1].state(now) for now in (1059, 1060)] == ["valid", "expired"]
    assert tokens.mint(PIN, 1000, 0)[1].state(10**12) == "valid"


def test_a_wrong_secret_learns_nothing_about_the_token():
    kept = tokens.mint(PIN, 1000, 60)[1]
    with pytest.raises(RefusedError) as caught:
        tokens.verify(f"{kept.id}.{'0' * 48}", kept, "a1", 5000)
    assert caught.value.code == "wrong_token"


@pytest.mark.parametrize("end", ["\n", "\r\n", " \n  "])
def test_wrapped_base64_is_one_token(end):
    lines = base64.encodebytes(bytes(range(64))).decode().split()
    assert tokens.server_secret(end.join([*lines, ""])) == "".join(lines)


def test_a_token_with_a_comment_below_it_is_refused():
    with pytest.raises(KeelError, match="one line"):
        tokens.parse(f"{SERVER_TOKEN}\n# of production")
