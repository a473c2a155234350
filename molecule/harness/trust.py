"""What nodes trust and present, as openssl sees it."""

from .cluster import PKI, each

# By full path: a node deletes the directory of its old set whenever it switches.
_SHOW = f"""for file in server-ca client-ca front-proxy-ca etcd-ca; do
  [ -e {PKI}/$file.crt ] || continue
  show="openssl x509 -noout -fingerprint -sha256 | sed s/.*=/$file=/"
  awk -v cmd="$show" '{{print | cmd}} /END CERT/{{close(cmd)}}' {PKI}/$file.crt
done
[ ! -e {PKI}/service-account.pub ] || echo service-account=$(sha256sum <{PKI}/service-account.pub | cut -c1-64)"""


def fingerprints(*hosts):
    """The set of "bundle=fingerprint" on each host."""
    found = {host: set(text.split()) for host, text in each(hosts, _SHOW).items()}
    assert all(len(held) >= 2 for held in found.values())
    return found


def assert_all_replaced(before, after):
    old = set().union(*before.values())
    assert {host: held & old for host, held in after.items()} == {host: set() for host in after}
    assert {host: len(held) for host, held in after.items()} == {host: len(before[host]) for host in after}
