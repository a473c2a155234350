"""Reading kubeadm's and Kubespray's files."""

import pytest
import yaml
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import toml
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.adoption import (
    carrier,
    containerd,
    control_plane,
    kube_proxy,
    programs,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.adoption.carrier import Carrier
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.adoption.programs import Program
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components.containerd_config import CRI

FILES = "/etc/kubekeel/current/files"
CA = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


def reading(files):
    return Carrier(lambda path: files.get(path, ""))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_unit_is_read_with_its_environment_files(newline):
    shown = (
        "ExecStart={ path=/bin/kubelet ; argv[]=/bin/kubelet $FIRST $ARGS $UNSET --v=${LEVEL} ; ignore_errors=no }\n"
        'Environment="FIRST=--a=1 --b" LEVEL=1\nEnvironmentFiles=/kubelet.env (ignore_errors=yes)\n'
    )
    text = '# LEVEL=9\nLEVEL=2 \nEMPTY=\nARGS="--config /c.yaml \\\n  --node_labels=x=y"\n'.replace("\n", newline)
    found = programs.of_unit("kubelet.service", shown, {"/kubelet.env": text}.get)
    assert found.flags == {"a": ["1"], "b": ["true"], "config": ["/c.yaml"], "node-labels": ["x=y"], "v": ["2"]}


def test_etcd_takes_flags_from_its_environment():
    etcd = Program("etcd", "etcd", {"name": ["b"]}, {"ETCD_NAME": "a", "ETCD_MAX_WALS": "5", "ETCDCTL_KEY": "k"})
    assert control_plane.with_environment(etcd).flags == {"name": ["b"], "max-wals": ["5"]}


def test_files_that_files_name_come_along_and_secret_ones_are_not_shown():
    files = {
        "/host/admission.yaml": "kind: AdmissionConfiguration\nplugins:\n- path: limits.yaml\n",
        "/host/limits.yaml": "kind: PodSecurityConfiguration\n",
        "/host/authz.yaml": "kind: AuthorizationConfiguration\nkubeConfigFile: /in/hook.conf\n",
        "/host/hook.conf": "users: [{user: {token: hunter2}}]\n",
        "/host/ca.pem": CA,
    }
    flags = {
        **{"admission": ["/in/admission.yaml"], "authz": ["/in/authz.yaml"], "ca": ["/in/ca.pem"]},
        **{"audit-log-path": ["/in/audit.log"], "issuer": ["https://login.example/in/ca.pem"]},
    }
    found = reading(files)
    found.flags("apiserver_args", Program("api", "api", flags, mounts={"/in": "/host"}), (), {})
    variables = found.checked()
    assert variables["extra_files"]["admission.yaml"].endswith(f"- path: {FILES}/limits.yaml\n")
    assert variables["extra_files"]["hook.conf"] == files["/host/hook.conf"]
    shown, withheld = carrier.without_secrets(variables)
    assert shown["apiserver_args"] == {
        **{"admission": [f"{FILES}/admission.yaml"], "ca": [f"{FILES}/ca.pem"]},
        **{"audit-log-path": ["/host/audit.log"], "issuer": ["https://login.example/in/ca.pem"]},
    }
    assert withheld == ["keel_extra_files: authz.yaml", "keel_extra_files: hook.conf", "keel_apiserver_args: authz"]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("{mode: '', conntrack: {maxPerCore: 0, min: null}, ipvs: {scheduler: rr}}", {"conntrack-max-per-core": "0"}),
        (
            "{mode: ipvs, ipvs: {strictARP: true, tcpTimeout: 0s}, iptables: {masqueradeAll: true, syncPeriod: 9s}}",
            {"proxy-mode": "ipvs", "ipvs-strict-arp": "true", "masquerade-all": "true"},
        ),
        (
            "{mode: nftables, featureGates: {A: true, B: false}, clusterCIDR: 10.1.0.0/16}",
            {
                **{"proxy-mode": "nftables", "nodeport-addresses": "primary"},
                **{"feature-gates": "A=true,B=false", "cluster-cidr": "10.1.0.0/16"},
            },
        ),
    ],
)
def test_kube_proxys_file_becomes_flags(text, flags):
    found = reading({})
    kube_proxy.carry(found, yaml.safe_load(text))
    assert (found.variables["kube_proxy_args"], found.notes) == (
        {"proxy-mode": "iptables", "cluster-cidr": "", **flags},
        [],
    )


def test_a_setting_with_no_flag_is_named():
    found = reading({})
    kube_proxy.carry(found, {"portRange": "1-2"})
    assert found.notes == ["kube-proxy's portRange is dropped: it has no flag."]


def carried(registry, hosts="", **environment):
    runtimes = {"runc": {"options": {"SystemdCgroup": True}}}
    cri = {"sandbox_image": "p:1", "cni": {"bin_dir": "/usr/lib/cni"}, "containerd": {"runtimes": runtimes}}
    effective = toml.dumps({"root": "/data", "oom_score": 0, "plugins": {CRI: {**cri, "registry": registry}}})
    found, tree = reading({"/certs/r.example/ca.crt": CA}), {"r.example/hosts.toml": hosts} if hosts else {}
    containerd.carry(found, Program("c", "c", {}, environment), effective, "oom_score = 0", lambda _folder: tree)
    return found.checked(), found.notes


def test_containerds_registries_and_proxy_become_variables():
    hosts = 'server = "https://r.example"\nca = "ca.crt"\n[host."https://m.example"]\nskip_verify = false\n'
    login = {"username": "u", "password": "p"}
    registry = {"config_path": "/certs", "configs": {"r.example": {"auth": {**login, "auth": ""}}}}
    assert carried(registry, hosts, https_proxy="http://proxy:3128", NO_PROXY="a.example")[0] == {
        "pause_image": "p:1",
        "registry_mirrors": {"r.example": ["https://m.example"]},
        "registry_cas": {"r.example": CA},
        "registry_auth": {"r.example": login},
        "containerd_config": {"root": "/data", "plugins": {CRI: {"cni": {"bin_dir": "/usr/lib/cni"}}}},
        "http_proxy": "http://proxy:3128",
        "no_proxy": ["a.example"],
    }


def test_registries_that_no_variable_can_say_stay_where_they_are():
    variables, notes = carried({"config_path": "/certs"}, '[host."https://m.example"]\nskip_verify = true\n')
    assert variables["containerd_config"]["plugins"][CRI]["registry"] == {"config_path": "/certs"}
    assert variables["registry_mirrors"] == {} and "They stay as they are" in notes[0]


def test_a_mirror_whose_path_only_contains_v2_stays_where_it_is():
    variables, _ = carried({"config_path": "/certs"}, '[host."https://m.example/proxy/v2/r"]\noverride_path = true\n')
    assert variables["registry_mirrors"] == {}
