import datetime

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import releases
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import Versions
from builders import REPOSITORY


@pytest.mark.parametrize(
    ("stated", "chosen"),
    [
        ({}, ("1.36.4", "3.5.35")),
        ({"kubernetes_version": "1.35.1"}, ("1.35.1", "3.5.35")),
        ({"kubernetes_version": "1.33.9"}, ("1.33.9", "3.5.26")),
        ({"kubernetes_version": "1.40.0"}, ("1.40.0", "3.6.14")),
        ({"etcd_version": "3.5.16"}, ("1.36.4", "3.5.16")),
    ],
)
def test_a_new_cluster_takes_the_stated_versions_or_those_that_go_with_them(stated, chosen):
    assert Versions.chosen(stated) == Versions(*chosen)


@pytest.mark.parametrize(
    ("version", "told"),
    [
        ("1.34.3", "1.34 reached its end of life on 2026-10-27"),
        ("1.35.0", "1.35 reaches its end of life on 2027-02-28"),
        ("1.36.4", ""),
        ("1.40.0", ""),
    ],
)
def test_the_end_of_life_is_told_in_time(version, told):
    warning = releases.end_of_life_warning(version, datetime.datetime(2027, 1, 15, tzinfo=datetime.UTC).timestamp())
    assert warning == (told and f"Kubernetes {told}. Run upgrade.")


def test_the_docs_show_the_table():
    page = (REPOSITORY / "docs/upgrading.md").read_text()
    for each in releases.TABLE:
        row = (each.minor, each.etcd, each.coredns, each.pause, each.containerd, each.end_of_life)
        assert f"| {' | '.join(row)} |" in page
