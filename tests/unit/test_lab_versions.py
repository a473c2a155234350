import json
import os
import subprocess
import sys

from builders import REPOSITORY

SET_UP = """
from pathlib import Path
from keellab import controller, layout
layout.STATE.mkdir()
controller.set_up(Path("/artifacts"))
print(layout.VARS_FILE.read_text())
"""


def test_the_lab_hands_chosen_versions_to_the_playbooks(tmp_path):
    chosen = {"KUBERNETES": "1.37.4,1.36.4", "ETCD": "3.6.14", "COREDNS": "1.14.6", "HOME": str(tmp_path)}
    environment = {**os.environ, **{f"KUBEKEEL_LAB_{name}": value for name, value in chosen.items()}}
    printed = subprocess.check_output([sys.executable, "-c", SET_UP], cwd=REPOSITORY / "molecule/lab", env=environment)
    given = json.loads(printed)
    assert [given["keel_kubernetes_version"], given["keel_etcd_version"]] == ["1.37.4", "3.6.14"]
    assert given["keel_coredns_image"].endswith(":1.14.6")
    assert "/v1.37.4/" in str((tmp_path / "state/bin/kubectl").readlink())
