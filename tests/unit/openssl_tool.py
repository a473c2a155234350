"""The openssl command, as a judge and as an organisation's CA."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

EC = "ec -pkeyopt ec_paramgen_curve:P-256"
AUTHORITY = "basicConstraints=critical,CA:TRUE keyUsage=critical,keyCertSign,cRLSign"


def run(command, *, check=True, **files):
    """Each keyword becomes a file in the command's directory."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        return subprocess.run(["openssl", *command.split()], cwd=folder, capture_output=True, text=True, check=check)


def verifies(presented, trusted, options=""):
    """`presented` is a leaf and what follows it in a handshake."""
    command = f"verify -no-CApath -no-CAstore -CAfile trusted -untrusted presented {options} presented"
    done = run(command, check=False, presented=presented, trusted=trusted)
    assert done.returncode == 0 or "verification failed" in done.stderr, done.stderr
    return done.returncode == 0


@dataclass(frozen=True)
class Issued:
    key: str
    certificate: str


def issue(name, issuer=None, *, algorithm=EC, extensions=AUTHORITY, days=365, options="", sections=""):
    """`sections` are those of a configuration file that `extensions` refer to."""
    command = f"req -x509 -config config -newkey {algorithm} -noenc -keyout - -subj /CN={name} -days {days} {options}"
    added = ["subjectKeyIdentifier=hash", *extensions.split(), *(["authorityKeyIdentifier=keyid"] if issuer else [])]
    command += "".join(f" -addext {each}" for each in added) + (" -CA ca -CAkey key" if issuer else "")
    files = {"ca": issuer.certificate, "key": issuer.key} if issuer else {}
    key, mark, certificate = run(command, config=sections, **files).stdout.partition("-----BEGIN CERTIFICATE")
    return Issued(key, mark + certificate)
