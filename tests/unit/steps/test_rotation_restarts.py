"""What a rotation may restart at the same time, and what it may not."""

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from fakes import systemd


def lead_of_api(machine):
    """For how long its API server had been ready when its kubelet started."""
    return machine.service(units.KUBELET).ready_at - machine.service(units.APISERVER).ready_at


def test_a_servers_clients_restart_beside_its_api_server_and_for_tokens_all_at_once(cluster):
    cluster.run().rotate(parts=["service_account", "server"], until="trust")
    assert all(lead_of_api(cluster[name]) < 0 for name in ("s1", "s2", "s3"))
    cluster.run().rotate(parts=["service_account", "server"], until="sign")
    api, kubelets = (
        {cluster[name].service(unit).ready_at for name in ("s1", "s2", "s3")}
        for unit in (units.APISERVER, units.KUBELET)
    )
    assert (len(api), len(kubelets), max(api) <= min(kubelets)) == (3, 1, True)


def test_the_only_api_server_is_back_before_its_clients_restart(single):
    single.run().rotate(parts=["server"], until="trust")
    assert lead_of_api(single["s1"]) >= 0


def test_a_setting_that_the_api_server_refuses_restarts_none_of_its_clients(cluster):
    before = cluster["s1"].service(units.SCHEDULER)
    with pytest.raises(KeelError, match="put back"):
        cluster.run(apiserver_args=systemd.BAD_FLAG, scheduler_args={"v": "3"}).site()
    assert cluster["s1"].service(units.SCHEDULER) is before
