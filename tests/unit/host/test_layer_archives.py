import importlib
import io
import random
import sys
import tarfile

from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import layers

# tarfile reads zstd from Python 3.14 on, and treats xz's streams as it does zstd's frames.
compress = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "lzma").compress
SIZE = 300_000


def test_a_layer_in_several_frames_is_passed_over_and_one_in_a_single_frame_is_read(tmp_path):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        for name in ("a", "b"):
            entry = tarfile.TarInfo(name)
            entry.size = SIZE
            archive.addfile(entry, io.BytesIO(random.Random(name).randbytes(SIZE)))
    whole = stream.getvalue()
    (tmp_path / "single").write_bytes(compress(whole))
    (tmp_path / "chunked").write_bytes(compress(whole[:1024]) + compress(whole[1024:]))
    found = [layers._sizes(tmp_path / name) for name in ("single", "chunked", "gone")]
    assert found == [{"a": SIZE, "b": SIZE}, {}, {}]
