"""SeaweedFS on the controller, with one bucket. It also answers over TLS, under a CA of its own."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess

from . import lab
from .waiting import wait_for

ADDRESS, ACCESS, SECRET = "192.168.77.1", "test-access-key", "test-secret-key-0123456789"
PLAIN, TLS = 8333, 8443
_BUCKET = f"http://{ADDRESS}:{PLAIN}/backups"


def _ask(*words):
    signed = ("--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{ACCESS}:{SECRET}")
    return lab.run("curl", "-fsS", "--noproxy", "*", *signed, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", *words)


class Store:
    def __init__(self, directory):
        self._directory = directory
        self.variables = {
            "keel_s3_url": "s3://backups/etcd",
            "keel_s3_endpoint": f"http://{ADDRESS}:{PLAIN}",
            "keel_s3_access_key": ACCESS,
            "keel_s3_secret_key": SECRET,
        }
        self.over_tls = {
            "keel_s3_endpoint": f"https://{ADDRESS}:{TLS}",
            "keel_s3_ca": (directory / "tls.crt").read_text(),
        }

    def objects(self):
        return re.findall(r"<Key>(.+?)</Key>", _ask(f"{_BUCKET}?list-type=2").stdout)

    def fetch(self, key, path):
        _ask("-o", path, f"{_BUCKET}/{key}")
        return path

    def put(self, key, path):
        _ask("-T", path, f"{_BUCKET}/{key}")

    def set_full(self, is_full):
        """A bucket that is over its quota is read-only."""
        command = f"fs.configure -locationPrefix=/buckets/backups/ {'-readOnly' if is_full else '-delete'} -apply\n"
        lab.run(lab.s3_server(), "shell", f"-master={ADDRESS}:9333", stdin=command, cwd=self._directory, timeout=60)


def unseal(sealed, token, plain):
    """Runs the manual's command. age reads the token from a terminal."""
    command = f"age --decrypt -o {shlex.quote(str(plain))} {shlex.quote(str(sealed))}"
    lab.run("script", "--quiet", "--return", "--command", command, "/dev/null", stdin=f"{token.strip()}\n", timeout=120)
    return plain


@contextlib.contextmanager
def serving(directory):
    identity = {"name": "test", "credentials": [{"accessKey": ACCESS, "secretKey": SECRET}], "actions": ["Admin"]}
    (directory / "users.json").write_text(json.dumps({"identities": [identity]}))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -keyout tls.key -out tls.crt"
    lab.run("openssl", *request.split(), "-subj", "/CN=s3", "-addext", f"subjectAltName=IP:{ADDRESS}", cwd=directory)
    options = f"-ip={ADDRESS} -dir=. -volume.port=8081 -master.volumeSizeLimitMB=64 -volume.max=100 -s3"
    options += f" -s3.config=users.json -s3.port.https={TLS} -s3.cert.file=tls.crt -s3.key.file=tls.key"
    with (directory / "log").open("w") as log:
        command = [lab.LAB, "run", lab.s3_server(), "server", *options.split()]
        server = subprocess.Popen(command, cwd=directory, stdout=log, stderr=log, start_new_session=True)
    try:
        wait_for("the bucket", lambda: _ask("-X", "PUT", _BUCKET), 90)
        yield Store(directory)
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
