"""Finding the image that a label file names, on another machine than the one that wrote it."""

import os
import unicodedata
from pathlib import Path

from hullspot.core.errors import HullspotError


class ImageFinder:
    """Looks in the given folder or else beside the label file, whatever the slashes and the case of the name."""

    def __init__(self, labels: Path, images: Path | None) -> None:
        if images is not None and not images.is_dir():
            raise HullspotError(f"{images} is not a folder. --images names the folder that holds the labelled images.")
        self._labels = labels
        beside = labels.parent
        self._roots = [images] if images else [beside, beside / "images", beside / os.pardir / "images"]
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._names: dict[Path, list[str]] = {}

    def find(self, name: str) -> Path:
        if not isinstance(name, str):
            raise TypeError(f"{name!r:.80} is not a file name")
        parts = [part for part in name.strip().replace("\\", "/").split("/") if part not in ("", ".")]
        if os.path.isabs(name) and os.path.isfile(name):  # noqa: PTH113, PTH117 - these never raise
            return Path(name)
        # The leading folders may be those of the machine on which the labels were drawn.
        for start in range(len(parts)):
            for root in self._roots:
                if found := self._descend(root, parts[start:]):
                    return self._claim(found, parts)
        raise HullspotError(
            f"{self._labels} names the image {name!r:.300}, which is not in {self._roots[0]}. "
            "Say where the images are with --images."
        )

    def _claim(self, found: Path, parts: list[str]) -> Path:
        if (other := self._names.setdefault(found, parts)) != parts:
            raise HullspotError(
                f"{self._labels} names both {'/'.join(other)} and {'/'.join(parts)}, but only {found} was found. "
                "Give --images the folder from which those names start."
            )
        return found

    def _descend(self, path: Path, parts: list[str]) -> Path | None:
        for part in parts:
            alike = [part] if part == os.pardir else self._listing(path).get(_plain(part), [])
            if part not in alike and len(alike) != 1:
                return None
            path /= part if part in alike else alike[0]
        return path if path.is_file() else None

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            self._listings[folder] = {}
            for entry in folder.iterdir() if folder.is_dir() and os.access(folder, os.R_OK) else ():
                self._listings[folder].setdefault(_plain(entry.name), []).append(entry.name)
        return self._listings[folder]


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
