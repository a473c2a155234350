"""The built archive, on the oldest ansible-core that the collection supports."""

import shutil

from controllers import add_lab_settings

from harness import lab, leaks
from harness.cluster import changed

SERVER, AGENT = "s1.example.com", "a1.example.com"


def test_it_builds_a_cluster_and_shows_no_secret(oldest, clone, home):
    lab.off("s2.example.com", "s3.example.com")
    lab.wipe(SERVER, AGENT)
    oldest.run(home, "ansible-galaxy", "collection", "build", clone)
    shutil.rmtree(clone)
    (archive,) = home.glob("kubekeel-cluster-*.tar.gz")
    print(f"\n{archive.name}: {archive.stat().st_size} bytes")
    oldest.check_output(oldest.run(home, "ansible-galaxy", "collection", "install", archive))
    (home / "inventory.ini").write_text(f"[server]\n{SERVER}\n[agent]\n{AGENT}\n")
    add_lab_settings(home)
    site = ("ansible-playbook", "-i", "inventory.ini", "kubekeel.cluster.site")

    output = oldest.run(home, *site, "-vvv", "--diff")
    (kubeconfig,) = home.glob(".kube/*.kubeconfig")
    assert oldest.ready_nodes(home, kubeconfig) == {SERVER, AGENT}
    assert "ESTABLISH SSH CONNECTION" in output
    assert f"{home}/.ansible/collections/ansible_collections/kubekeel/cluster" in output
    leaks.check(output, leaks.secrets_of(SERVER, AGENT))
    assert changed(oldest.run(home, *site)) == set()
    oldest.check_output(output)
