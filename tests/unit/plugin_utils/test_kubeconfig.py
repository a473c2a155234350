from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import YEAR
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import ServerList
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import keygen, kubeconfig, leaves, pki
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _kubeconfig
from builders import DIRECTORY, NOW, S1, S2, real_record


def test_only_a_kubeconfig_with_one_certificate_user_is_recognised():
    user = "{name: me, user: {client-certificate-data: Y2VydA==, client-key-data: a2V5}}"
    assert _kubeconfig.sole_user(f"users: [{user}]") == {"name": "me", "certificate": "cert", "key": "a2V5"}
    for text in ("", "{", "text", "users: [{name: me, user: {token: t}}]", f"users: [{user}, {user}]"):
        assert _kubeconfig.sole_user(text) == {}


def test_a_kubeconfig_is_current_until_its_certificate_or_its_cluster_changes():
    record, key = real_record(), pki.new_key()
    certificate = pki.issue(leaves.ADMIN, pki.load_key(key).public_key(), record.signer("client"), NOW, YEAR)
    held = _kubeconfig.text(kubeconfig.document(record, DIRECTORY, certificate, key), {})
    access = {"kubeconfig": kubeconfig.document(record, DIRECTORY, "", ""), "client_ca": record.signer("client").public}
    assert _kubeconfig.is_current(held, access, NOW)

    assert not _kubeconfig.is_current("", access, NOW)
    assert not _kubeconfig.is_current(held, access, NOW + YEAR * 0.7)
    other_ca = keygen.new_record({}, {}, NOW).signer("client").public
    assert not _kubeconfig.is_current(held, {**access, "client_ca": other_ca}, NOW)
    masked = access["client_ca"].replace("MI", "********")
    assert not _kubeconfig.is_current(held, {**access, "client_ca": masked}, NOW)
    fewer = kubeconfig.document(record, ServerList((S1, S2)), "", "")
    assert not _kubeconfig.is_current(held, {**access, "kubeconfig": fewer}, NOW)
