"""Reads an image's reference as Kubernetes and containerd do."""

from __future__ import annotations


def _parts(reference: str) -> tuple[str, str, str]:
    """Returns the repository, the tag and the digest."""
    name, _, digest = reference.partition("@")
    folder, slash, last = name.rpartition("/")
    last, _, tag = last.partition(":")
    return folder + slash + last, tag, digest


def in_full(reference: str) -> str:
    """Returns the name under which containerd looks the image up. Beside a digest, a tag does not count."""
    repository, tag, digest = _parts(reference)
    registry, _, path = repository.partition("/")
    is_registry = "." in registry or ":" in registry or registry == "localhost" or registry != registry.lower()
    if not (path and is_registry):
        registry, path = "docker.io", repository
    if registry in ("docker.io", "index.docker.io"):
        registry, path = "docker.io", path if "/" in path else f"library/{path}"
    return f"{registry}/{path}@{digest}" if digest else f"{registry}/{path}:{tag or 'latest'}"


def is_latest(reference: str) -> bool:
    """Kubernetes gives such an image the pull policy Always, unless the pod names another."""
    _, tag, digest = _parts(reference)
    return tag == "latest" or not (tag or digest)
