"""Scenes that are several files: Sentinel products, and one file for each band.

Band files carry their own georeferencing, so they are read directly. GDAL's product drivers would give zeros for
one that is missing.
"""

import glob
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.urls import is_url
from hullspot.runtime.scenes.bands import Band, common_name

_MANIFEST = "manifest.safe"
_PRODUCT_NAME = re.compile(r"S[12][A-Z]_|.*\.SAFE(\.zip)?$", re.IGNORECASE)
_ENTRY_FILE = re.compile(r"manifest\.safe|MTD_MSIL\w\w\.xml")
_MEMBER = re.compile(
    r"(?:^|/)(?:IMG_DATA/(?:R\d\dm/)?[^/.]*_(?P<band>B\d[\dA])(?:_(?P<metres>\d\d)m)?\.jp2"
    r"|measurement/s1\w-\w+-grd-(?P<polarisation>[hv]{2})-[^/]*\.tiff?)$"
)
_BAND_FILE = re.compile(
    r"(?P<head>(?:.*[_.-])?)(?P<band>B\d\d?|B8A|red|green|blue|nir|[hv]{2})(?P<tail>(?:[_.-].*)?\.(?:tiff?|jp2))",
    re.IGNORECASE,
)


def is_product(path: Path) -> bool:
    """Whether it is a Sentinel product, as a folder or a zip file."""
    if path.suffix.lower() != ".zip":
        return path.suffix.upper() == ".SAFE" or os.path.lexists(path / _MANIFEST)
    try:
        return bool(_PRODUCT_NAME.match(path.name)) or any(name.endswith(_MANIFEST) for name in _members(path))
    except HullspotError:
        return False


def product_at(path: Path) -> Path | None:
    """The product that a path is, or whose main file it is."""
    if _ENTRY_FILE.fullmatch(path.name):
        return path.parent
    return path if path.suffix.lower() == ".zip" or (path.is_dir() and is_product(path)) else None


def product_bands(path: Path) -> list[Band]:
    """Each band at its finest resolution, in order of name."""
    root = str(path.absolute()) if path.is_dir() else f"/vsizip/{{{path.absolute()}}}"
    files = defaultdict(list)
    for member in _members(path):
        if match := _MEMBER.search(member):
            files[match["band"] or match["polarisation"]].append((match["metres"], f"{root}/{member}"))
    if not files:
        raise HullspotError(f"{path} holds no band files of a Sentinel-1 GRD or Sentinel-2 product.")
    if any(len(each) > len(dict(each)) for each in files.values()):
        raise HullspotError(f"{path} holds several products or granules. Unpack it, and give their band files.")
    return [Band(common_name(label), min(each)[1], label=label) for label, each in sorted(files.items())]


def band_in_name(name: str) -> str:
    match = _BAND_FILE.fullmatch(name)
    return match["band"] if match else ""


def is_band_set(path: Path) -> bool:
    """Whether it names a scene's files, with * in place of the band."""
    return path.name.count("*") == 1 and not os.path.lexists(path)


def band_files(pattern: Path) -> list[Path]:
    candidates = pattern.parent.glob("*".join(map(glob.escape, pattern.name.split("*"))))
    return sorted(path for path in candidates if _pattern_of(path) == pattern)


def band_set_bands(pattern: Path) -> list[Band]:
    labelled = [(band_in_name(path.name), path) for path in band_files(pattern)]
    context = " ".join([pattern.name, *(label for label, _ in labelled)])
    return [Band(common_name(label, context), str(path.absolute()), label=label) for label, path in labelled]


def join_band_files(sources: Sequence[str]) -> list[str]:
    """The sources, with one pattern in place of the files that are the bands of one scene."""
    joined = {
        file: pattern
        for pattern, files in group_band_files(sources).items()
        if files[1:] and _one_scene(*files)
        for file in files
    }
    return list(dict.fromkeys(joined.get(source, source) for source in sources))


def group_band_files(sources: Iterable[str]) -> dict[str, list[str]]:
    """Those whose names differ only in the band, under their pattern, and every other alone. It opens none."""
    groups = defaultdict(list)
    for source in sources:
        pattern = None if is_url(source) else _pattern_of(Path(source))
        groups[str(pattern or source)].append(source)
    return groups


def files_of(path: Path) -> list[Path]:
    """The files that a scene is made of."""
    if is_band_set(path):
        return band_files(path)
    return [path / member for member in _members(path)] if os.path.isdir(path) else [path]  # noqa: PTH112


def _pattern_of(path: Path) -> Path | None:
    if not (match := _BAND_FILE.fullmatch(path.name)):
        return None
    return path.with_name(f"{match['head']}*{match['tail']}")


def _one_scene(*files: str) -> bool:
    """Tiles and berths are also called B1 and B2, so the files must have one band each, and cover the same ground."""
    if not find_spec("rasterio"):
        return False
    from hullspot.runtime.scenes.gdal import open_dataset
    from hullspot.runtime.scenes.stack import same_ground

    datasets = []
    for file in files:
        with suppress(HullspotError):  # It is named if the scene needs it.
            datasets.append(open_dataset(str(Path(file).absolute()), file))
    numbered = re.fullmatch(r"b\d+", band_in_name(Path(files[0]).name), re.IGNORECASE)
    return all(one.count == 1 and same_ground(one, datasets[0]) and (one.crs or not numbered) for one in datasets)


def _members(path: Path) -> list[str]:
    if path.is_dir():
        found = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        return sorted(file.relative_to(path).as_posix() for file in found)
    try:
        with file_errors("read", path), zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise HullspotError(f"cannot read {path}: it is cut short, damaged or not a zip file.") from error
