"""Remembers the results of the core's pure functions, which a fake cluster calls again and again with equal values.

The real function still computes every result once. An error is never remembered.
"""

import contextlib
import functools
import pickle
from unittest import mock

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats, ips, values
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.adoption import programs
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.backups import age
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import render
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import pki

_SIZE = 512


def by_value(function):
    """Arguments and results may hold dictionaries, so it keeps their pickles, and every caller gets its own copy."""

    @functools.lru_cache(_SIZE)
    def pickled(call):
        arguments, keywords = pickle.loads(call)
        return pickle.dumps(function(*arguments, **keywords))

    return lambda *arguments, **keywords: pickle.loads(pickled(pickle.dumps((arguments, keywords))))


def _listed(function):
    remembered = functools.lru_cache(_SIZE)(function)
    return lambda argument: list(remembered(argument))


_REMEMBERING = [
    (module, name, remember(getattr(module, name)))
    for remember, module, names in (
        (by_value, formats, ("loads", "dumps")),
        (by_value, programs, ("document",)),
        (by_value, render, ("render",)),
        (_listed, pki, ("certificates",)),
        (functools.lru_cache(_SIZE), pki, ("load_key", "signed_by", "subject")),
        (functools.lru_cache(_SIZE), ips, ("nth",)),
        (functools.lru_cache(_SIZE), values, ("is_address",)),
    )
    for name in names
]


@contextlib.contextmanager
def remembering():
    with contextlib.ExitStack() as patches:
        for each in _REMEMBERING:
            patches.enter_context(mock.patch.object(*each))
        # Each sealed file has a salt of its own, so there is nothing to remember of its stretching.
        patches.enter_context(mock.patch.object(age, "WORK", 1))
        yield
