from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Image:
    name: str
    digest: str
    # The image's manifest first came to this host at this time.
    arrived: float
    # The image came from a registry or one of our archives, so this is not its only copy.
    has_source: bool

    @property
    def is_id(self) -> bool:
        """containerd gives every image its id as one more name."""
        return self.name.startswith("sha256:")


@dataclass(frozen=True)
class Contents:
    """These are the contents of the namespace k8s.io, and the names of the other namespaces."""

    namespaces: tuple[str, ...] = ()
    pod_containers: tuple[str, ...] = ()
    # This maps each container that no kubelet has made to its image's name.
    other_containers: dict[str, str] = field(default_factory=dict)
    images: tuple[Image, ...] = ()


def images_of_node(contents: Contents, joined: float) -> list[str]:
    """Returns the images that the node has fetched since it joined, and that only its pods use."""
    images = contents.images
    named = {image.digest for image in images if not image.is_id}
    if any(image.arrived < joined and image.digest not in named for image in images):
        # A newer image may have taken an earlier one's name, and nothing tells which name that was.
        return []
    in_use = {image.digest for image in images if image.name in contents.other_containers.values()}
    later = (image for image in images if image.arrived >= joined and image.digest not in in_use)
    # An image with only its id left was replaced by a newer one of its name.
    return [image.name for image in later if image.has_source or image.digest not in named]


def of_others(contents: Contents, joined: float) -> list[str]:
    """Describes what is not the node's. If there is nothing, all of containerd's data may go."""
    ours = set(images_of_node(contents, joined))
    counts = {
        "image(s)": len({image.digest for image in contents.images if image.name not in ours}),
        "container(s)": len(contents.other_containers),
    }
    return [
        *(f"the namespace {name}" for name in contents.namespaces),
        *(f"{count} {kind} in k8s.io" for kind, count in counts.items() if count),
    ]
