import shutil
import types

import pytest

from harness import lab, trust, wait_for
from harness.cluster import PKI
from harness.standby import new_token

# It reads the CA once, as client libraries do, and its token for each call.
CALLER = """cd /var/run/secrets/kubernetes.io/serviceaccount; cp ca.crt /tmp/ca.crt
while true; do
  curl -sS -m 10 -o /dev/null -w '%{http_code} %{exitcode}\\n' --cacert /tmp/ca.crt \\
    -H "Authorization: Bearer $(cat token)" https://$KUBERNETES_SERVICE_HOST/api 2>/dev/null
  sleep 1
done"""


@pytest.fixture(scope="session")
def old(cluster):
    """Credentials and pods from before any rotation."""
    cluster.pod("caller", "a2", CALLER)
    cluster.pod("caller-on-a-server", "s2", CALLER)
    metadata = {"name": "long-lived", "annotations": {"kubernetes.io/service-account.name": "default"}}
    cluster.apply(
        {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/service-account-token"}
    )
    lab.ssh("s1", f"mkdir /root/old; cp {PKI}/etcd-client.* /root/old")
    return types.SimpleNamespace(
        fingerprints=trust.fingerprints("s1", "s2", "s3", "a1", "a2"),
        kubeconfig=shutil.copy(cluster.kubeconfig, cluster.directory / "old.kubeconfig"),
        authorities=[lab.ssh("s1", f"cat {PKI}/{name}-ca.crt").stdout for name in ("client", "front-proxy")],
        account_token=cluster.kubectl("create", "token", "default", "--duration=2h").strip(),
        secret_token=wait_for("its token", lambda: cluster.get("secret", "long-lived").get("data", {}).get("token")),
        join_token=new_token(cluster),
    )


@pytest.fixture
def callers(cluster, old):
    def check():
        for name in ("caller", "caller-on-a-server"):
            # These exit codes are a connection to an API server that is stopping. A bad certificate would be 60.
            calls = [line.split() for line in cluster.kubectl("logs", name).splitlines()]
            failed = [call for call in calls if call != ["200", "0"]]
            print(f"\n{name}: {len(failed)} of {len(calls)} calls failed: {failed}")
            assert [call for call in failed if call[0] != "000" or call[1] not in ("7", "28", "35", "52", "56")] == []
            assert len(failed) <= 0.02 * len(calls)
            assert calls[-1] == ["200", "0"]
        statuses = [each for pod in cluster.get("pods", "-A")["items"] for each in pod["status"]["containerStatuses"]]
        assert {each["restartCount"] for each in statuses} == {0}

    return types.SimpleNamespace(check=check)
