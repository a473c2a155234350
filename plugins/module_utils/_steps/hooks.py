"""Where an optional feature joins the steps that every node takes. Any of these lists may be empty.

The survey, `prepare` and `reset` import this on blank hosts, so an entry needs only the standard library.
"""

from __future__ import annotations

from .._host.adoption import stash
from .adoption import leftovers

# Each tells whether another installer's containerd is being taken over, and so must not be masked.
TAKES_OVER = (stash.is_under_way,)
# Each gives the saved texts of a unit that the feature has masked, of which a reset puts the last back.
SAVED_UNITS = (leftovers.saved_units,)
# Each tells whether an entry in `aside` is the feature's and holds no key of the cluster.
HARMLESS_ASIDE = (leftovers.is_harmless,)
# Each is a step that deletes the feature's copies of retired keys.
SWEEPS = (leftovers.sweep,)
