import subprocess

import pytest

PARTS = ("server", "client", "front_proxy", "etcd")


class Organisation:
    """A root CA whose key never leaves this directory, made with openssl."""

    def __init__(self, directory):
        self.directory = directory
        self._openssl(
            "req -x509 -newkey rsa:2048 -nodes -keyout root.key -out root.crt "
            "-subj /CN=root -addext keyUsage=keyCertSign"
        )

    def _openssl(self, words):
        subprocess.run(["openssl", *words.split()], cwd=self.directory, check=True, capture_output=True)

    def read(self, name):
        return (self.directory / name).read_text()

    def issue(self, name, issuer, subject, *extensions):
        added = " ".join(f"-addext {each}" for each in extensions)
        key = "rsa:2048" if "etcd" in name else "ec -pkeyopt ec_paramgen_curve:P-256"
        self._openssl(
            f"req -x509 -newkey {key} -nodes -keyout {name}.key -out {name}.crt -subj {subject} "
            f"-CA {issuer}.crt -CAkey {issuer}.key {added}"
        )

    def intermediate(self, name, limit=""):
        """As people have it: CRLF, the root first, and text between the blocks."""
        self.issue(name, "root", f"/CN={name}", f"basicConstraints=critical,CA:TRUE{limit}", "keyUsage=keyCertSign")
        blocks = [self.read(each) for each in ("root.crt", f"{name}.key", f"{name}.crt")]
        return "Bag Attributes\n".join(blocks).replace("\n", "\r\n")

    def constrained(self):
        """An intermediate that is fit in itself, below an issuer that permits none of a cluster's names."""
        authority = ("basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign")
        self.issue("corp", "root", "/CN=corp", *authority, "nameConstraints=critical,permitted;DNS:corp.example")
        self.issue("below", "corp", "/CN=below", *authority)
        return "".join(self.read(name) for name in ("below.key", "below.crt", "corp.crt", "root.crt"))

    def variables(self, edition, limit=""):
        return {f"keel_{part}_ca": self.intermediate(f"{part}-{edition}", limit) for part in PARTS}


@pytest.fixture(scope="session")
def organisation(tmp_path_factory):
    return Organisation(tmp_path_factory.mktemp("organisation"))
