"""Compiled graphs kept on disk, because loading one takes a tenth of the time of compiling it."""

import hashlib
import zlib
from contextlib import suppress

from hullspot.core.errors import HullspotError
from hullspot.core.files import cache_folder, write_whole

_KEPT = 24  # files, of those used last


def recall(key: str) -> bytes | None:
    """What was kept under the key, if it is still whole. The libraries may crash on damaged bytes."""
    path = cache_folder() / _name(key)
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:4] == _checksum(content := stored[4:]):
            path.touch()
            return content
    return None


def keep(key: str, content: bytes) -> None:
    with suppress(OSError, HullspotError):  # A cache that cannot be kept costs only time.
        cache_folder().mkdir(0o700, parents=True, exist_ok=True)
        write_whole(cache_folder() / _name(key), _checksum(content) + content)
        for path in sorted(cache_folder().glob("*.compiled"), key=lambda path: -path.stat().st_mtime)[_KEPT:]:
            path.unlink()


def _name(key: str) -> str:
    return f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.compiled"


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")
