"""An S3 store, which is `world.bucket`. `world.s3_fault` may be `down`, `full`, `locked` or `renaming`."""

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.backups import names
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, UnreachableError


class FakeStorage:
    def __init__(self, machine, url):
        self._disk, self._world, self._url = machine.disk, machine.world, url

    @property
    def _bucket(self):
        if self._world.s3_fault == "down":
            raise UnreachableError("The store does not answer.")
        return self._world.bucket

    def _object(self, url):
        if url not in self._bucket:
            raise KeelError(f"Fetching {url} failed: Not Found.")
        return self._bucket[url]

    def upload(self, url, blocks):
        if self._world.s3_fault == "full":
            raise KeelError("The store is full.")
        self._bucket[url.replace("s3://", "s3://other/") if self._world.s3_fault == "renaming" else url] = b"".join(
            blocks
        )

    def download(self, url, path):
        self._disk.create(path, self._object(url))

    def start_of(self, url, count):
        return self._object(url)[:count]

    def size_of(self, url):
        return len(self._object(url))

    def listed(self):
        found = (url for url in sorted(self._bucket) if url.rpartition("/")[0] == self._url)
        return [names.read(url, 0, self.size_of(url)) for url in found if url.endswith((names.PLAIN, names.SEALED))]

    def delete(self, url):
        if self._world.s3_fault == "locked":
            raise KeelError(f"Deleting {url} failed: Access Denied.")
        self._bucket.pop(url, None)


class FakeS3:
    def __init__(self, machine):
        self._machine = machine

    def storage(self, settings, keys):
        if not keys.access or not keys.secret:
            raise KeelError("S3 needs credentials.")
        return FakeStorage(self._machine, settings.s3_url)
