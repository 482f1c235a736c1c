"""From what label files say, in any format, to one labels value."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.core.progress import note
from hullspot.labels.finding.file_names import absolute, is_image_there
from hullspot.labels.formats.contents import Contents, Sheet
from hullspot.labels.labels import BACKGROUND, Label, LabelledImage, Labels, class_key, first_spellings
from hullspot.labels.orientation import settle_orientation
from hullspot.runtime.sources.images import survey_image


def assemble(path: Path, parts: Sequence[Contents], allow_missing: bool) -> Labels:
    """The sheets' images have been looked for."""
    sheets = [sheet for part in parts for sheet in part.sheets]
    found = {sheet: sheet.path for sheet in sheets if sheet.path and is_image_there(sheet.path)}
    missing = [sheet for sheet in sheets if sheet not in found and not sheet.embedded]
    if missing and (not allow_missing or len(missing) == len(sheets)):
        raise _not_found(path, missing, len(sheets))
    _refuse_doubles(path, found)
    if skipped := sum((part.skipped for part in parts), Counter[str]()):
        kinds = ", ".join(f"{count} of kind '{kind}'" for kind, count in skipped.items())
        note(f"{path} has shapes that are neither boxes nor polygons, and are left out: {kinds}.")

    drawn = [label for sheet in sheets for label in _in_pixels(sheet, found.get(sheet), allow_missing)]
    if drawn and not any(sheet.in_shares for sheet in sheets) and all(label.xyxy.max() <= 1 for label in drawn):
        raise HullspotError(f"every box in {path} lies between 0 and 1. {parts[0].format} boxes are in pixels.")
    names = _spellings(parts, drawn)
    drawn = [label if names[label.name] == label.name else replace(label, name=names[label.name]) for label in drawn]
    settled = iter(settle_orientation(drawn, {names[name] for part in parts for name in part.oriented}))
    images = tuple(_image(sheet, list(islice(settled, len(sheet.labels))), sheet in found) for sheet in sheets)
    used = {label.name for label in drawn if not label.ignored} - {BACKGROUND}
    return Labels(path, images, tuple(name for name in dict.fromkeys(names.values()) if name in used))


def _not_found(path: Path, missing: Sequence[Sheet], total: int) -> HullspotError:
    names = [
        f"{sheet.image!r:.200}" if sheet.origin == path and sheet.image else f"that of {sheet.origin}"
        for sheet in missing[:5]
    ]
    return HullspotError(
        f"{len(missing)} of the {total} images of {path} cannot be found: "
        f"{', '.join(names)}{', ...' * (len(missing) > 5)}. Say where the images are with --images."
    )


def _refuse_doubles(path: Path, images: dict[Sheet, Path]) -> None:
    owners: dict[Path, Sheet] = {}
    for sheet, image in images.items():
        if (other := owners.setdefault(absolute(image), sheet)).origin != sheet.origin:
            raise HullspotError(
                f"both {other.origin} and {sheet.origin} describe {image}. Give a folder with one of them."
            )
        if other is not sheet:
            raise HullspotError(f"{path} lists {image} twice. Put its labels into one entry.")


def _spellings(parts: Sequence[Contents], drawn: Sequence[Label]) -> dict[str, str]:
    """The name of the class for each way in which one is written. The classes that the files list come first."""
    listed = chain.from_iterable(dict.fromkeys(part.classes for part in parts))
    written = dict.fromkeys(chain(listed, (label.name for label in drawn)))
    first = first_spellings([BACKGROUND, *written])
    return {name: first[class_key(name)] for name in written}


def _in_pixels(sheet: Sheet, image: Path | None, allow_missing: bool) -> list[Label]:
    if not (sheet.in_shares and image):
        return sheet.labels
    try:
        size = np.array(survey_image(image)[0].xyxy[2:])
    except HullspotError:
        if not allow_missing:
            raise
        return sheet.labels  # Opening it will fail again, and be reported then.
    return [label.moved(size) for label in sheet.labels]


def _image(sheet: Sheet, labels: list[Label], is_found: bool) -> LabelledImage:
    embedded = None if is_found else sheet.embedded
    objects = tuple(label for label in labels if label.name != BACKGROUND)
    return LabelledImage(
        sheet.origin if embedded else sheet.path or sheet.origin.with_suffix(".jpg"),
        objects,
        sheet.size,
        negatives=tuple(label for label in labels if label.name == BACKGROUND and not label.ignored),
        background=sheet.background and not objects,
        opener=embedded,
    )
