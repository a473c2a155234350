from __future__ import annotations

import base64
import contextlib
import hashlib
import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..._core import awaited
from ..._core.backups import names
from ..._core.backups.names import Snapshot
from ..._core.errors import KeelError, UnreachableError
from ..._core.model.settings import NodeSettings

# S3 takes 10,000 parts, each but the last of at least 5 MiB.
_PART_BYTES = 8 << 20


@dataclass(frozen=True)
class Keys:
    KIND = "s3-keys"

    access: str = field(default="", repr=False)
    secret: str = field(default="", repr=False)


def _object(url: str) -> dict[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return {"Bucket": bucket, "Key": key}


def _parts(blocks: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """A bucket with Object Lock wants each part's MD5, by which any store also finds damage on the way."""
    part = bytearray()
    for block in itertools.chain(blocks, [None]):
        part += block or b""
        if len(part) >= _PART_BYTES or (block is None and part):
            digest = hashlib.md5(part, usedforsecurity=False).digest()
            yield {"Body": bytes(part), "ContentMD5": base64.b64encode(digest).decode()}
            part.clear()


def _upload_parts(client: Any, target: dict[str, str], parts: Iterable[dict[str, Any]]) -> None:
    upload = {**target, "UploadId": client.create_multipart_upload(**target)["UploadId"]}
    try:
        done = [
            {"PartNumber": number, "ETag": client.upload_part(**upload, PartNumber=number, **part)["ETag"]}
            for number, part in enumerate(parts, 1)
        ]
        client.complete_multipart_upload(**upload, MultipartUpload={"Parts": done})
    except BaseException:
        with contextlib.suppress(Exception):
            client.abort_multipart_upload(**upload)
        raise


class Storage:
    def __init__(self, settings: NodeSettings, keys: Keys) -> None:
        # Without keys of ours, boto3 would look for some on the host and in a cloud's metadata service.
        if not keys.access or not keys.secret:
            raise KeelError("S3 needs credentials. Set keel_s3_access_key and keel_s3_secret_key.")
        self._settings, self._keys = settings, keys

    @contextlib.contextmanager
    def _client(self, doing: str) -> Iterator[Any]:
        """Raises `UnreachableError` if the store has given no answer."""
        import boto3
        from botocore import config, exceptions
        from s3transfer import exceptions as transfers

        # Some stores refuse trailing checksums. An older boto3 sends none, and would refuse this as an argument.
        os.environ.setdefault("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
        # Some give a range the checksum of the whole object. A snapshot carries its own.
        os.environ.setdefault("AWS_RESPONSE_CHECKSUM_VALIDATION", "when_required")
        limits = config.Config(connect_timeout=10, read_timeout=60, retries={"total_max_attempts": 2})
        try:
            with tempfile.NamedTemporaryFile("w") as authority, awaited.during(doing[0].lower() + doing[1:]):
                print(self._settings.s3_ca, file=authority, flush=True)
                yield boto3.session.Session().client(
                    "s3",
                    endpoint_url=self._settings.s3_endpoint or None,
                    region_name=self._settings.s3_region,
                    aws_access_key_id=self._keys.access,
                    aws_secret_access_key=self._keys.secret,
                    verify=authority.name if self._settings.s3_ca else None,
                    config=limits,
                )
        except exceptions.SSLError as error:
            raise KeelError(f"{doing} failed: {error}. Set keel_s3_ca to the store's CA.") from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError, transfers.RetriesExceededError) as error:
            cause = getattr(error, "last_exception", error)
            raise UnreachableError(f"{doing} failed: {cause}. Check the store, and keel_s3_endpoint.") from None
        except (KeelError, OSError):
            raise
        except Exception as error:
            # The errors of boto3, s3transfer and urllib3 have no common base, and each release adds some.
            advice = "Check that the store has room, the URL, the S3 keys, and that keel_s3_endpoint names no bucket."
            raise KeelError(f"{doing} failed: {error}. {advice}") from None

    def upload(self, url: str, blocks: Iterable[bytes]) -> None:
        parts = _parts(blocks)
        with self._client(f"Copying the snapshot to {url}") as client:
            first = next(parts)
            if len(first["Body"]) < _PART_BYTES:
                client.put_object(**_object(url), **first)
            else:
                _upload_parts(client, _object(url), itertools.chain([first], parts))

    def download(self, url: str, path: Path) -> None:
        """It writes to no other name, so that a killed download leaves only a file that we know."""
        with self._client(f"Fetching {url}") as client, path.open("wb") as stream:
            client.download_fileobj(**_object(url), Fileobj=stream)

    def start_of(self, url: str, count: int) -> bytes:
        with self._client(f"Fetching {url}") as client:
            return bytes(client.get_object(**_object(url), Range=f"bytes=0-{count - 1}")["Body"].read(count))

    def size_of(self, url: str) -> int:
        with self._client(f"Fetching {url}") as client:
            return int(client.head_object(**_object(url))["ContentLength"])

    def listed(self) -> list[Snapshot]:
        """Returns the folder's snapshots, in the order of their names."""
        bucket, prefix = _object(f"{self._settings.s3_url}/").values()
        with self._client(f"Listing {self._settings.s3_url}") as client:
            pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix, Delimiter="/")
            return [
                names.read(f"s3://{bucket}/{each['Key']}", each["LastModified"].timestamp(), each["Size"])
                for page in pages
                for each in page.get("Contents", [])
                if each["Key"].endswith((names.PLAIN, names.SEALED))
            ]

    def delete(self, url: str) -> None:
        with self._client(f"Deleting {url}") as client:
            client.delete_object(**_object(url))


class S3:
    def storage(self, settings: NodeSettings, keys: Keys) -> Storage:
        return Storage(settings, keys)
