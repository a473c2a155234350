"""Where a host's disk still holds something that should be gone."""

from . import lab

SNAPSHOTS = "/var/lib/kubekeel/snapshots"
_PLACES = "/etc /var/lib/kubekeel /var/lib/kubekeel/etcd/ /var/lib/etcd/"


def _search(host, words, arguments):
    assert words and all(words)
    command = f"cat >/run/sought; LC_ALL=C grep -rlsaF -D skip -f /run/sought {arguments}; rm /run/sought"
    return sorted(set(lab.ssh(host, command, stdin="\n".join(words)).stdout.split()))


def holders(hosts, *words):
    """The files with one of the words, but for snapshots."""
    return [f"{host}:{path}" for host in hosts for path in _search(host, words, f"--exclude-dir=snapshots {_PLACES}")]


def in_new_snapshot(host, *words):
    """It holds the free pages of that host's member too."""
    lab.ssh(host, "kubekeel etcdctl snapshot save /root/new.db")
    return bool(_search(host, words, "/root/new.db"))


def sealed_record(host):
    """A piece of the ciphertext, which no other write of the record shares."""
    text = lab.ssh(host, "kubekeel etcdctl get /kubekeel/record --print-value-only").stdout
    return max(text.split('"'), key=len)[100:160]
