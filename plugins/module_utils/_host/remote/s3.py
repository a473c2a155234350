from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..._core.errors import KeelError
from ..._core.model.settings import NodeSettings


@dataclass(frozen=True)
class Keys:
    KIND = "s3-keys"

    access: str = field(default="", repr=False)
    secret: str = field(default="", repr=False)


def _split(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


class Storage:
    def __init__(self, settings: NodeSettings, keys: Keys) -> None:
        # Without keys of ours, boto3 would look for some on the host and in a cloud's metadata service.
        if not keys.access or not keys.secret:
            raise KeelError("S3 needs credentials. Set keel_s3_access_key and keel_s3_secret_key.")
        self._settings, self._keys = settings, keys

    @contextlib.contextmanager
    def _client(self, doing: str) -> Iterator[Any]:
        import boto3
        from botocore import config, exceptions

        # Some stores refuse trailing checksums. An older boto3 sends none, and would refuse this as an argument.
        os.environ.setdefault("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
        limits = config.Config(connect_timeout=10, read_timeout=60, retries={"max_attempts": 2})
        try:
            yield boto3.session.Session().client(
                "s3",
                endpoint_url=self._settings.s3_endpoint or None,
                region_name=self._settings.s3_region,
                aws_access_key_id=self._keys.access,
                aws_secret_access_key=self._keys.secret,
                config=limits,
            )
        except (exceptions.BotoCoreError, exceptions.ClientError, boto3.exceptions.Boto3Error) as error:
            raise KeelError(f"{doing} failed: {error}. Check the URL, keel_s3_endpoint and the S3 keys.") from None

    def upload(self, path: Path) -> str:
        url = f"{self._settings.s3_url}/{path.name}"
        with self._client(f"Copying the snapshot to {url}") as client:
            client.upload_file(str(path), *_split(url))
        return url

    def download(self, url: str, path: Path) -> None:
        with self._client(f"Fetching {url}") as client:
            client.download_file(*_split(url), str(path))

    def listed(self, name_prefix: str = "") -> list[str]:
        """Returns the snapshots' URLs, oldest first."""
        bucket, prefix = _split(f"{self._settings.s3_url}/{name_prefix}")
        with self._client(f"Listing {self._settings.s3_url}") as client:
            pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix, Delimiter="/")
            found = sorted((each["LastModified"], each["Key"]) for page in pages for each in page.get("Contents", []))
        return [f"s3://{bucket}/{key}" for _, key in found if key.endswith(".db")]

    def delete(self, url: str) -> None:
        bucket, key = _split(url)
        with self._client(f"Deleting {url}") as client:
            client.delete_object(Bucket=bucket, Key=key)


class S3:
    def storage(self, settings: NodeSettings, keys: Keys) -> Storage:
        return Storage(settings, keys)
