"""The upgrade between the lab's two versions of Kubernetes, and what must run at each of its stages."""

from harness import upgrades, wait_for
from harness.cluster import Cluster
from keellab.artifacts import KUBERNETES_VERSIONS

from .operation import Operation
from .schedule import BACK, TRIAL, UPGRADE, Stage, servers_of

NEW, OLD = KUBERNETES_VERSIONS[:2]
# The inventory states no version, as `site` and `restore` allow at every stage.
OPERATIONS = {
    TRIAL: Operation("upgrade", {"keel_kubernetes_version": NEW, "keel_upgrade_until": "trial"}),
    BACK: Operation("upgrade", {"keel_upgrade_rollback": "true"}),
    UPGRADE: Operation("upgrade", {"keel_kubernetes_version": NEW}),
}


def check(cluster: Cluster, hosts: tuple[str, ...], stage: Stage) -> None:
    servers = servers_of(hosts)
    binary, behaviour = OLD if stage is Stage.OLD else NEW, NEW if stage is Stage.NEW else OLD
    wanted = [binary] * len(servers), {behaviour.rpartition(".")[0]}, dict.fromkeys(hosts, behaviour)

    def runs() -> bool:
        found = upgrades.api_servers(cluster, servers), upgrades.run_as(cluster, servers), upgrades.kubelets(cluster)
        assert found == wanted, found
        return True

    wait_for(f"the API servers' versions, those that they behave as, and the kubelets' to be {wanted}", runs, 30)
