"""Telling whether a scene, or a model, is the one that was seen before."""

import hashlib
import os
import re
from pathlib import Path

from hullspot.core.errors import file_errors
from hullspot.core.urls import is_url, without_secrets
from hullspot.runtime.scenes.products import band_files, is_band_set

_PROBES, _PROBE_BYTES = 16, 4096
# The parts of a query that grant access, and so change while the scene stays: S3's, Google's, Azure's and others'.
_GRANT = re.compile(
    r"x-(amz|goog)-.*|s[eiprstv]|sip|spr|srt|sig|sk([estv]|[ot]id)|signature|expires|policy"
    r"|key-pair-id|.*access(key)?id|.*(token|secret|api.?key)|pass(w(or)?d)?|pwd",
    re.IGNORECASE,
)


def file_digest(path: Path) -> str:
    with file_errors("read", path):
        return hashlib.sha256(path.read_bytes()).hexdigest()


def area_key(path: Path) -> str:
    """Its name and, so that an edited area counts as another, some of its digest."""
    return f"{path.name} {file_digest(path)[:12]}" if path.is_file() else path.name


def scene_keys(source: str, home: Path) -> list[str]:
    """First the scene's own key, and then those that its band files had while they were alone.

    A file's key is its path from `home` and a sample of its bytes. So it outlasts a touch or a move of the whole
    project, and a new scene under an old name is new.
    """
    if is_url(source):
        return [_url_key(source)]
    path = Path(source)
    return [_key(each, home) for each in (path, *(band_files(path) if is_band_set(path) else ()))]


def _url_key(url: str) -> str:
    """A query may choose the scene, though its values are not to be shown."""
    place, _, query = url.partition("?")
    choosing = "&".join(sorted(part for part in query.split("&") if not _GRANT.fullmatch(part.partition("=")[0])))
    return f"{without_secrets(place)} {hashlib.sha256(os.fsencode(choosing)).hexdigest()[:16]}"


def _key(path: Path, home: Path) -> str:
    name = os.path.relpath(path.parent.resolve() / path.name, home)
    try:
        with path.open("rb", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            digest = hashlib.sha256(str(size).encode())
            for index in range(_PROBES + 1):
                file.seek(max(0, size - _PROBE_BYTES) * index // _PROBES)
                digest.update(file.read(_PROBE_BYTES))
    except OSError:  # A product's folder, a set of bands, or a file whose fault the reader will name.
        return name
    return f"{name} {digest.hexdigest()[:16]}"
