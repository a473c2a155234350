import json
import os
import re
import signal
import subprocess
import types

import pytest

from harness import lab, wait_for

ADDRESS, ACCESS, SECRET = "192.168.77.1", "test-access-key", "test-secret-key-0123456789"


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """SeaweedFS on the controller, with one bucket."""
    directory = tmp_path_factory.mktemp("s3")
    identity = {"name": "test", "credentials": [{"accessKey": ACCESS, "secretKey": SECRET}], "actions": ["Admin"]}
    (directory / "users.json").write_text(json.dumps({"identities": [identity]}))
    options = f"-ip={ADDRESS} -dir=. -volume.port=8081 -master.volumeSizeLimitMB=64 -s3 -s3.config=users.json"
    with (directory / "log").open("w") as log:
        command = [lab.LAB, "run", lab.s3_server(), "server", *options.split()]
        server = subprocess.Popen(command, cwd=directory, stdout=log, stderr=log, start_new_session=True)
    endpoint = f"http://{ADDRESS}:8333"

    def ask(*words):
        signed = ("--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{ACCESS}:{SECRET}")
        return lab.run(
            "curl", "-fsS", "--noproxy", "*", *signed, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", *words
        ).stdout

    try:
        wait_for("the bucket", lambda: ask("-X", "PUT", f"{endpoint}/backups") is not None, 90)
        yield types.SimpleNamespace(
            variables={
                "keel_s3_url": "s3://backups/etcd",
                "keel_s3_endpoint": endpoint,
                "keel_s3_access_key": ACCESS,
                "keel_s3_secret_key": SECRET,
            },
            objects=lambda: re.findall(r"<Key>(.+?)</Key>", ask(f"{endpoint}/backups?list-type=2")),
        )
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.fixture(scope="session")
def kept(tmp_path_factory):
    """What the operator keeps off the cluster."""
    directory = tmp_path_factory.mktemp("kept")
    return types.SimpleNamespace(**{name: directory / name for name in ("snapshot", "token", "kubeconfig")})
