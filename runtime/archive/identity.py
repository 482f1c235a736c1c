"""Telling whether a scene, or a run, is the one that was seen before."""

import hashlib
import os
import re
from pathlib import Path

from hullspot.core.errors import file_errors
from hullspot.core.urls import is_url, without_secrets
from hullspot.runtime.detector import Detector
from hullspot.runtime.scenes.products import band_files, is_band_set

_PROBES, _PROBE_BYTES = 16, 4096
# The parts of a query that grant access, and so change while the scene stays: S3's, Google's, Azure's and others'.
_GRANT = re.compile(
    r"x-(amz|goog)-.*|s[eiprstv]|sip|spr|srt|sig|sk([estv]|[ot]id)|signature|expires|policy"
    r"|key-pair-id|.*access(key)?id|.*(token|secret|api.?key)|pass(w(or)?d)?|pwd",
    re.IGNORECASE,
)


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with file_errors("read", path), path.open("rb") as file:
        while block := file.read(1 << 20):  # An area may be the coastline of the world.
            digest.update(block)
    return digest.hexdigest()


def run_key(detector: Detector) -> dict[str, object]:
    """All that changes the finds."""
    options = {name: value for name, value in detector.options.items() if name not in ("backend", "threads")}
    options |= {name: [_area_key(area) for area in options[name]] for name in ("within", "exclude")}
    return {"model": file_digest(detector.model), "options": options}


def scene_key(source: str, home: Path) -> str:
    """A file's key is its path from `home` and a sample of its bytes.

    So it outlasts a touch or a move of the whole project, and a new scene under an old name is new.
    """
    return _url_key(source) if is_url(source) else _file_key(Path(source), home)


def band_keys(source: str, home: Path) -> list[str]:
    """The keys that a scene's band files had while they were alone."""
    if is_url(source) or not is_band_set(Path(source)):
        return []
    return [_file_key(file, home) for file in band_files(Path(source))]


def _area_key(path: Path) -> str:
    """Its name and, so that an edited area counts as another, some of its digest."""
    return f"{path.name} {file_digest(path)[:12]}" if path.is_file() else path.name


def _url_key(url: str) -> str:
    """A query may choose the scene, though its values are not to be shown."""
    place, _, query = url.partition("?")
    choosing = "&".join(sorted(part for part in query.split("&") if not _GRANT.fullmatch(part.partition("=")[0])))
    return f"{without_secrets(place)} {hashlib.sha256(os.fsencode(choosing)).hexdigest()[:16]}"


def _file_key(path: Path, home: Path) -> str:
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
