"""tools/upstream.py, on a folder with GitHub's layout: real git repositories, and files in upstream's formats."""

import json
import subprocess
import sys

import pytest
from builders import REPOSITORY

OLD = {"kubernetes": "1.9.1", "etcd": "3.4.1", "coredns": "1.0.0", "pause": "3.1", "containerd": "1.7.0"}
NEW = {"kubernetes": "1.40.10", "etcd": "3.7.3", "coredns": "1.14.7", "pause": "3.10", "containerd": "2.3.7"}
TABLE = {
    **{"default": "1.40", "runc": "1.4.3", "helm": "4.2.4", "etcd_end_of_life": {"3.7": ""}},
    "rows": [{**OLD, "end_of_life": "2018-09-29"}, {**NEW, "end_of_life": "2999-02-28"}],
}
TAGS = {
    "kubernetes/kubernetes": "v1.9.1 v1.9.11 v1.40.9 v1.40.10 v1.41.0-rc.1",
    "etcd-io/etcd": "v3.4.1 v3.4.45 v3.7.3 api/v3.7.4 v3.8.0-alpha.0",
    "containerd/containerd": "v2.3.7 v2.4.2 api/v1.12.0",
    "opencontainers/runc": "v1.3.6 v1.4.3",
    "helm/helm": "v3.21.4 v4.2.4",
}
SCHEDULE, MATRIX = (
    "kubernetes/website/raw/main/data/releases/schedule.yaml",
    "containerd/containerd/raw/main/RELEASES.md",
)
DEPENDENCIES = "kubernetes/kubernetes/raw/v1.40.10/build/dependencies.yaml"
FILES = {
    SCHEDULE: '---\nschedules:\n- endOfLifeDate: "2999-02-28"\n  next:\n    release: 1.40.11\n  release: 1.40\n',
    SCHEDULE.replace("schedule", "eol"): (
        '---\nbranches:\n- endOfLifeDate: "2018-09-29"\n  finalPatchRelease: 1.9.11\n  release: "1.9"\n'
        '- endOfLifeDate: "2018-08-01"\n  finalPatchRelease: 1.9.10\n  release: "1.9"\n'
    ),
    DEPENDENCIES: (
        'dependencies:\n  - name: "coredns-kubeadm"\n    version: 1.14.7\n    refPaths: []\n'
        '  - name: "registry.k8s.io/pause"\n    version: 3.10\n'
    ),
    MATRIX: "| Kubernetes Version | containerd Version | CRI Version |\n|--|--|--|\n| 1.40   | 2.4.0+, 2.3.1+ | v1 |\n",
}


def tag(repository, names):
    git = ["git", "-C", repository]
    target = subprocess.run([*git, "hash-object", "-w", "--stdin"], input="", text=True, capture_output=True).stdout
    orders = "".join(f"create refs/tags/{name} {target}" for name in names.split())
    subprocess.run([*git, "update-ref", "--stdin"], input=orders, text=True, check=True)


@pytest.fixture
def github(tmp_path):
    for name, names in TAGS.items():
        subprocess.run(["git", "init", "--quiet", "--bare", "--template=", tmp_path / name], check=True)
        tag(tmp_path / name, names)
    for name, text in {**FILES, "table.json": json.dumps(TABLE)}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def compare(github):
    options = [f"--github={github.as_uri()}", f"--table={github}/table.json"]
    done = subprocess.run([sys.executable, REPOSITORY / "tools/upstream.py", *options], capture_output=True, text=True)
    return done.returncode, (done.stdout + done.stderr).splitlines()


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_it_names_each_difference(github):
    assert compare(github) == (0, ["The table agrees with upstream."])
    later = ("v1.40.11 v1.41.0 v1.41.1", "v3.7.10 v3.8.0", "v2.3.8", "v1.5.0", "v4.2.5")
    for name, names in zip(TAGS, later, strict=True):
        tag(github / name, names)
    edit(github / SCHEDULE, "2999-02", "2999-03")
    edit(github / DEPENDENCIES, "1.14.7", "1.14.8")
    edit(github / MATRIX, ", 2.3.1+", "")
    edit(github / "table.json", '"1.4.3"', '"1.4.9"')
    edit(github / "table.json", '"default": "1.40"', '"default": "1.9"')
    assert compare(github) == (
        1,
        [
            "Kubernetes 1.40: its end of life is 2999-03-28, and the table has 2999-02-28",
            "Kubernetes 1.40: kubernetes 1.40.10 is behind 1.40.11",
            "Kubernetes 1.40: etcd 3.7.3 is behind 3.7.10",
            "Kubernetes 1.40: containerd 2.3.7 is behind 2.3.8",
            "Kubernetes 1.40: kubeadm has coredns 1.14.8, and the table has 1.14.7",
            "Kubernetes 1.40: containerd lists 2.4 for it, and the table has 2.3.7",
            "kubernetes 1.41.1 is beyond the table",
            "etcd 3.8.0 is beyond the table",
            "runc 1.4.9 is not a release",
            "runc 1.5.0 is of a later minor version than 1.4.9",
            "helm 4.2.4 is behind 4.2.5",
            "The default, Kubernetes 1.9, has reached its end of life",
        ],
    )


@pytest.mark.parametrize("name", [SCHEDULE, MATRIX, "helm/helm/HEAD", "table.json"])
def test_what_it_cannot_read_is_no_agreement(github, name):
    (github / name).write_text("<html>Sign in</html>")
    status, lines = compare(github)
    assert status == 2
    assert name.removesuffix("/HEAD").rpartition("/")[2] in lines[0]


def test_it_names_an_addon_whose_chart_is_behind(github):
    repository = github / "kubernetes-sigs/metrics-server"
    subprocess.run(["git", "init", "--quiet", "--bare", "--template=", repository], check=True)
    tag(repository, "v9.0.0 metrics-server-helm-chart-3.9.0 metrics-server-helm-chart-3.14.0")
    edit(github / "table.json", '"2999-02-28"', '"2999-02-28", "addons": {"metrics": "3.9.0"}')
    assert compare(github) == (1, ["The newest chart of the add-on metrics is 3.14.0, and the last row has 3.9.0"])
