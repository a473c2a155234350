"""Whether a handshake would succeed, by the real certificates."""

import functools

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import pki


@functools.lru_cache(maxsize=4096)
def verifies(chain, authorities):
    presented, trusted = pki.certificates(chain), pki.certificates(authorities)
    reached = presented[:1]
    for certificate in reached:
        if any(pki.signed_by(certificate, authority) for authority in trusted):
            return True
        reached += [each for each in presented if each not in reached and pki.signed_by(certificate, each)]
    return False
