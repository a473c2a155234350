import json

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import keygen, sealing
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import rotation
from builders import SERVER_TOKEN, real_record

NEW_TOKEN = "a-new-token-for-the-cluster"


def test_nothing_of_the_record_is_readable():
    sealed = sealing.seal(real_record())
    assert not [word for word in (SERVER_TOKEN, "PRIVATE", "CERTIFICATE", "10.42.") if word in sealed]


def test_both_tokens_open_it_until_the_old_one_is_retired():
    record = rotation.begin(real_record(), "r1", {"token": keygen.token_key(NEW_TOKEN)})
    for _ in range(4):
        sealed = sealing.seal(record)
        assert sealing.unseal(sealed, [SERVER_TOKEN]) == sealing.unseal(sealed, [NEW_TOKEN]) == record
        record = rotation.advance(record)
    assert sealing.unseal(sealing.seal(record), [SERVER_TOKEN, NEW_TOKEN]) == record
    with pytest.raises(sealing.WrongTokenError):
        sealing.unseal(sealing.seal(record), [SERVER_TOKEN])


@pytest.mark.parametrize("field", ["cluster_id", "epoch", "generation", "content", "slots"])
def test_no_part_can_be_swapped_for_that_of_another_write(field):
    envelope = json.loads(sealing.seal(real_record()))
    other = {**json.loads(sealing.seal(real_record())), "cluster_id": "other", "epoch": 2, "generation": 2}
    with pytest.raises(KeelError, match="integrity check"):
        sealing.unseal(json.dumps({**envelope, field: other[field]}), [SERVER_TOKEN])
