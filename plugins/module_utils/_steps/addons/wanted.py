"""Says which add-ons and charts a run wants. A dry run on a blank host reads this, so it needs no library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._core.addons import catalog
from ..._core.inputs.charts import Chart
from ..._core.model import settings
from ..._core.model.settings import ClusterSettings
from ..._core.outcome import Change
from ..cluster import releases
from ..executor import Step


@dataclass(frozen=True)
class Addons:
    """Is the option `addons`. The record says which add-ons the cluster has."""

    # Without these, each add-on keeps the values that it was last given.
    values: dict[str, dict[str, Any]] | None = field(default=None, repr=False)
    # This maps file names to charts' archives in base64.
    archives: dict[str, str] = field(default_factory=dict, repr=False)
    # Check mode has not saved these variables in the record.
    stated: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Wanted:
    charts: Sequence[Chart] = ()
    helm_settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # With None, the add-ons are left as they are.
    addons: Addons | None = None
    has_manifests: bool = False

    def expected(self) -> Step:
        names = catalog.chosen(settings.overlay(ClusterSettings(), self.addons.stated)) if self.addons else ()
        yield from (Change("install", catalog.RELEASES[name].label) for name in names)
        yield from releases.expected(self.charts)
