"""Joining without SSH: what cloud-init would do on a prepared host."""

import yaml

from . import lab


def write_join_file(host, **fields):
    lab.ssh(host, "cat >/etc/kubekeel/join.yaml", stdin=yaml.safe_dump(fields))


def new_token(cluster, **variables):
    path = cluster.file("", ".token")
    cluster.play("join_token", keel_join_token_dest=str(path), **variables)
    assert path.stat().st_mode & 0o777 == 0o600
    return path.read_text().strip()


def id_of(token):
    return token.split(":")[3].partition(".")[0]
