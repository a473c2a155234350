import os

import pytest
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _token_files

NEW, OLD, OLDEST, OTHER = (f"{word}-token-0123456789" for word in ("new", "old", "oldest", "other"))


def test_the_token_and_the_earlier_ones_are_read_however_they_were_saved(tmp_path):
    texts = {".1.bak": OLDEST, ".2.bak": "short\n", ".3.bak": f"{OLD}\r\n", "": f"\ufeff {NEW}\n\n"}
    for moment, (suffix, text) in enumerate(texts.items()):
        (path := tmp_path / f"[prod].token{suffix}").write_text(text)
        os.utime(path, (moment, moment))
    (tmp_path / "p.token").write_text(OTHER)
    assert _token_files.held(str(tmp_path / "[prod].token")) == [NEW, OLD, OLDEST]
    assert _token_files.held(str(tmp_path / "missing/prod.token")) == []
    assert OTHER in _token_files.held(_token_files.default({"kubeconfig": f"{tmp_path}/a"}, _token_files.ANY_CLUSTER))


def test_it_lies_beside_the_kubeconfig():
    assert _token_files.default({}, "prod") == "~/.kube/prod.token"
    assert _token_files.default({"kubeconfig": "admin.kubeconfig"}, "prod") == "prod.token"


@pytest.mark.parametrize(
    ("environment", "by_default", "if_named"),
    [
        ({}, True, True),
        ({"AWX_ISOLATED_DATA_DIR": "/home/ops/artifacts/1"}, True, True),
        ({"AWX_ISOLATED_DATA_DIR": "/runner/artifacts/1"}, False, False),
        ({"AWX_PRIVATE_DATA_DIR": "/tmp/awx_1"}, False, False),
        ({"RUNNER_ENVIRONMENT": "self-hosted"}, True, True),
        ({"RUNNER_ENVIRONMENT": "github-hosted"}, False, True),
        ({"CI_DISPOSABLE_ENVIRONMENT": "true"}, False, True),
    ],
)
def test_where_a_file_is_kept(monkeypatch, environment, by_default, if_named):
    monkeypatch.setattr("os.environ", environment)
    assert (_token_files.is_kept({}, {}), _token_files.is_kept({}, {"token_dest": "t"})) == (by_default, if_named)
