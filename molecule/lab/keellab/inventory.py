"""An Ansible inventory, and what its variables ask of the lab."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .layout import VENV
from .system import call


@dataclass(frozen=True)
class Inventory:
    path: Path
    listing: dict[str, Any]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for group in self.listing.values() for name in group.get("hosts", ())))

    def variables(self, name: str) -> dict[str, Any]:
        return dict(self.listing["_meta"]["hostvars"].get(name, {}))

    @property
    def kinds(self) -> dict[tuple[str, str], list[str]]:
        """The hosts of each image and family."""
        found: dict[tuple[str, str], list[str]] = {}
        for name in self.names:
            given = self.variables(name)
            found.setdefault((given.get("lab_image", "default"), given.get("lab_family", "both")), []).append(name)
        return found

    @property
    def is_saved(self) -> bool:
        return any(self.variables(name).get("lab_saved") for name in self.names)


def read(path: Path) -> Inventory:
    strictly = ("env", "ANSIBLE_INVENTORY_UNPARSED_FAILED=true")
    listing = call(*strictly, VENV / "bin/ansible-inventory", "--inventory", path, "--list")
    return Inventory(path.resolve(), json.loads(listing))
