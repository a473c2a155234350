"""Looks for a cluster's secrets in text."""

import base64
import re

from .cluster import each

_READ = "cat /etc/kubekeel/current/{pki/*.key,token,encryption.json} /var/lib/kubekeel/password 2>/dev/null; true"


def secrets_of(*hosts):
    """A telling line of each private key, and every token, password and encryption key."""
    found = set()
    for text in each(hosts, _READ).values():
        found |= set(re.findall(r"-----BEGIN PRIVATE KEY-----\n.+\n(.+)\n", text))
        found |= set(re.findall(r'"secret": "(.+)"', text))
        found |= set(re.findall(r"^[0-9a-f]{48}$", text, re.MULTILINE))
    assert len(found) >= 4 * len(hosts)
    return found


def check(text, secrets):
    assert [secret for secret in secrets if secret in text] == []
    assert "PRIVATE KEY" not in text
    assert base64.b64encode(b"-----BEGIN PRIVATE KEY").decode()[:28] not in text
    assert not re.search(r"keel1:[0-9a-f]{64}:|[0-9a-f]{12}\.[0-9a-f]{48}", text)
