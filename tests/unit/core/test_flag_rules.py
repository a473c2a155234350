import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import variables


@pytest.mark.parametrize(
    ("name", "value", "told"),
    [
        ("apiserver_args", {"bind-address": "192.0.2.1"}, "use 0.0.0.0"),
        ("apiserver_args", {"authorization-mode": "RBAC"}, "without Node and RBAC"),
        ("apiserver_args", {"secure_port": 443}, "manages"),
        ("apiserver_args", {"etcd-prefix": "/other"}, "use /registry"),
        ("apiserver_args", {"service-account-key-file": "/etc/sa.pub"}, "without /etc/kubekeel/current/pki"),
        ("etcd_args", {"listen-metrics-urls": "http://192.0.2.1:2381"}, "without http://127.0.0.1:2381"),
        ("etcd_args", {"enable-grpc-gateway": False}, "to false"),
        ("scheduler_args", "--bind-address=192.0.2.1", "use 127.0.0.1"),
        ("kube_proxy_args", {"healthz-bind-address": "0.0.0.0:9"}, "use 0.0.0.0:10256"),
        ("kubelet_args", ["healthz-port=0"], "use 10248"),
        ("kubelet_config", {"cgroupDriver": "cgroupfs"}, "use systemd"),
        ("kubelet_config", {"rotateCertificates": True}, "renews"),
        ("kubelet_config", {"authentication": {"x509": {"clientCAFile": "/ca"}}}, "x509.clientCAFile"),
    ],
)
def test_what_would_break_the_cluster_is_refused(name, value, told):
    (problem,) = variables.checked({name: value})[1]
    assert problem.startswith(f"keel_{name} sets ")
    assert told in problem


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("apiserver_args", {"anonymous-auth": False, "authorization-mode": "Node,RBAC,Webhook"}),
        (
            "apiserver_args",
            {"service-account-key-file": ["/etc/old.pub", "/etc/kubekeel/current/pki/service-account.pub"]},
        ),
        ("etcd_args", {"listen-metrics-urls": "http://127.0.0.1:2381,http://192.0.2.1:2381"}),
        ("controller_manager_args", {"bind-address": "0.0.0.0", "controllers": "*,-ttl"}),
        ("kube_proxy_args", {"metrics-bind-address": "0.0.0.0:10249", "proxy-mode": "iptables"}),
        ("kubelet_config", {"rotateCertificates": False, "cgroupDriver": "systemd", "port": 10250}),
    ],
)
def test_the_same_flags_are_taken_with_values_that_work(name, value):
    found, problems = variables.checked({name: value})
    assert (set(found[name]), problems) == (set(value), [])
