import re

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import metrics
from builders import REPOSITORY

SERVICES = "/api/v1/namespaces/kube-system/services"


def targets(cluster):
    """The fake API makes every plural with an s."""
    listed = cluster.api.items("/api/v1/namespaces/kube-system/endpointss")
    return {each["metadata"]["name"]: [at["nodeName"] for at in each["subsets"][0]["addresses"]] for each in listed}


def test_one_variable_opens_the_components_and_lists_their_nodes_until_it_is_off(single):
    single.run(monitoring=True).site()
    assert f"http://{single['s1'].ip}:2381" in single["s1"].service(units.DATASTORE).text
    assert "--bind-address=0.0.0.0" in single["s1"].service(units.SCHEDULER).text
    assert (targets(single)["kube-etcd-metrics"], targets(single)["kube-proxy-metrics"]) == (["s1"], ["s1", "a1"])
    single.run(monitoring=True).remove_node("a1")
    del single.inventory["a1"]
    single.settle()
    assert targets(single)["kubekeel-metrics"] == ["s1"]
    single.run(monitoring=False).site()
    assert [each["metadata"]["name"] for each in single.api.items(SERVICES)] == ["kube-dns"]
    assert "--bind-address=127.0.0.1" in single["s1"].service(units.SCHEDULER).text


def test_the_metrics_show_a_fault_and_have_all_that_the_alerts_use(single):
    single.run(s3_url="s3://bucket").site()
    single["s1"].host.pod_network.flush_rules()
    text = metrics.text(single["s1"].host, single.state("s1"), {"kernel": 2})
    assert re.findall(r'check="(.*?)".* 1$', text, re.MULTILINE) == ["pod network"]
    assert 'kubekeel_repairs_total{kind="kernel"} 2\n' in text
    used = set(re.findall(r"kubekeel_\w+", (REPOSITORY / "examples/monitoring/alerts.yml").read_text()))
    assert used <= set(re.findall(r"^kubekeel_\w+", text, re.MULTILINE))
