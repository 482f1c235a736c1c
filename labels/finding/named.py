"""Finding the images that a label file names, on another machine than the one that wrote it."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from hullspot.core.errors import HullspotError
from hullspot.core.progress import note
from hullspot.labels.finding.file_names import is_image_there, name_key, names_in

Parts = tuple[str, ...]


class ImageFinder:
    """Looks in the given folder or else where tools keep images, whatever the slashes and the case of a name."""

    def __init__(self, labels: Path, images: Path | None) -> None:
        self._labels = labels
        # COCO and CVAT keep the images of instances_train.json in a folder called train.
        beside, subset = labels.parent, labels.stem.removeprefix("instances_")
        homes = [images] if images else [beside, beside / "images", beside / os.pardir / "images"]
        self._roots = [*(home / subset for home in homes[1:]), *homes, (images or beside / os.pardir) / subset]
        self._home = homes[0]
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find_all(self, names: Iterable[str]) -> dict[str, Path]:
        """The path of each name. That of a missing image does not exist."""
        by_folder: dict[Parts, dict[str, Parts]] = defaultdict(dict)
        for name in names:
            parts = tuple(part for part in name.strip().replace("\\", "/").split("/") if part not in ("", "."))
            by_folder[parts[:-1]][name] = parts
        paths: dict[str, Path] = {}
        owners: dict[Path, str] = {}
        for folder, members in by_folder.items():
            for name, path in self._find_together(folder, members).items():
                if (other := owners.setdefault(path, name)) not in members:
                    raise HullspotError(
                        f"{self._labels} names both {other} and {name}, but only {path} was found. "
                        "Give --images the folder from which those names start."
                    )
                paths[name] = path
        return paths

    def _find_together(self, folder: Parts, members: dict[str, Parts]) -> dict[str, Path]:
        """Names from one folder are all sought in one place, so that a namesake never stands in for a missing one.

        The leading folders may be those of the machine on which the labels were drawn.
        """
        places = [(root, start) for start in range(len(folder) + 1) for root in self._roots]
        if next(iter(members)).startswith("/"):
            places.insert(0, (Path("/"), 0))
        best: tuple[dict[str, Path], Path, int] = {}, self._home, 0
        for root, start in places:
            found = {name: path for name, parts in members.items() if (path := self._descend(root, parts[start:]))}
            if len(found) > len(best[0]):
                best = found, root, start
            if len(found) == len(members):
                break
        found, root, start = best
        if start and folder[start - 1] != root.resolve().name:
            note(f"{self._labels} has images in {'/'.join(folder[:start])}; taking those in {root} for them.")
        return {name: found.get(name) or root.joinpath(*parts[start:]) for name, parts in members.items()}

    def _descend(self, path: Path, parts: Parts) -> Path | None:
        """The image that the parts lead to. One that differs only in case will do, unless several do."""
        for part in parts:
            listing = self._listing(path)
            # Label Studio writes a name as a URL's query.
            alike = listing.get(name_key(part)) or listing.get(name_key(unquote(part.removeprefix("?d=")))) or []
            if part != os.pardir and "*" not in part and part not in alike:
                if len(alike) != 1:
                    return None
                part = alike[0]
            path /= part
        return path if parts and is_image_there(path) else None

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            self._listings[folder] = {}
            for name in names_in(folder):
                self._listings[folder].setdefault(name_key(name), []).append(name)
        return self._listings[folder]
