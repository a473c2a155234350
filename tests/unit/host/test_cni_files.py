import json
from pathlib import Path

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import cni_files
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux.disk import Disk


def test_a_kubeconfig_is_found_behind_any_number_of_other_files(tmp_path):
    folder, kubeconfig = Path(layout.CNI_CONFIGS), tmp_path / "plugin.kubeconfig"
    folder.mkdir(parents=True)
    kubeconfig.write_text("token: old")
    (folder / "00-plugin.conflist").write_text(json.dumps({"kubeconfig": str(kubeconfig)}))
    for number in range(250):
        (folder / f"50-network-{number}.conf").write_text("{}")
    found = cni_files.everything(Disk())
    assert (len(found), found.get(str(kubeconfig))) == (252, "token: old")
