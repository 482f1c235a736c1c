"""From what label files say, in any format, to one labels value."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.core.progress import note
from hullspot.labels.formats.contents import Contents, Sheet
from hullspot.labels.image_finder import is_image_there
from hullspot.labels.labels import BACKGROUND, Label, LabelledImage, Labels, class_key, first_spellings
from hullspot.labels.orientation import settle_orientation
from hullspot.runtime.sources.images import survey_image


def assemble(path: Path, parts: Sequence[Contents], allow_missing: bool) -> Labels:
    """The sheets' images have been looked for."""
    sheets = [sheet for part in parts for sheet in part.sheets]
    _check_images(path, sheets, allow_missing)
    if skipped := sum((part.skipped for part in parts), Counter[str]()):
        kinds = ", ".join(f"{count} of kind '{kind}'" for kind, count in skipped.items())
        note(f"{path} has shapes that are neither boxes nor polygons, and are left out: {kinds}.")
    drawn = [label for sheet in sheets for label in _in_pixels(sheet, allow_missing)]
    if drawn and not any(sheet.in_shares for sheet in sheets) and all(label.xyxy.max() <= 1 for label in drawn):
        raise HullspotError(f"every box in {path} lies between 0 and 1. {parts[0].format} boxes are in pixels.")
    listed = chain.from_iterable(dict.fromkeys(part.classes for part in parts))
    written = dict.fromkeys(chain(listed, (label.name for label in drawn)))
    spellings = first_spellings([BACKGROUND, *written])
    names = {name: spellings[class_key(name)] for name in written}
    drawn = [label if names[label.name] == label.name else replace(label, name=names[label.name]) for label in drawn]
    settled = iter(settle_orientation(drawn, {names[name] for part in parts for name in part.oriented}))
    images = tuple(_image(sheet, list(islice(settled, len(sheet.labels)))) for sheet in sheets)
    used = {label.name for label in drawn if not label.ignored} - {BACKGROUND}
    return Labels(path, images, tuple(name for name in spellings.values() if name in used))


def _is_found(sheet: Sheet) -> bool:
    return sheet.path is not None and is_image_there(sheet.path)


def _check_images(path: Path, sheets: Sequence[Sheet], allow_missing: bool) -> None:
    missing = [sheet for sheet in sheets if not _is_found(sheet) and not sheet.embedded]
    if missing and (not allow_missing or len(missing) == len(sheets)):
        names = (f"{s.image!r:.200}" if s.origin == path and s.image else f"that of {s.origin}" for s in missing[:5])
        raise HullspotError(
            f"{len(missing)} of the {len(sheets)} images of {path} cannot be found: "
            f"{', '.join(names)}{', ...' * (len(missing) > 5)}. Say where the images are with --images."
        )
    owners: dict[str, Sheet] = {}
    for sheet in filter(_is_found, sheets):
        if (other := owners.setdefault(os.path.abspath(str(sheet.path)), sheet)) is not sheet:  # noqa: PTH100
            if other.origin != sheet.origin:
                raise HullspotError(
                    f"both {other.origin} and {sheet.origin} describe {sheet.path}. Give a folder with one of them."
                )
            raise HullspotError(f"{path} lists {sheet.path} twice. Put its labels into one entry.")


def _in_pixels(sheet: Sheet, allow_missing: bool) -> list[Label]:
    if not (sheet.in_shares and sheet.path and _is_found(sheet)):
        return sheet.labels
    try:
        size = np.array(survey_image(sheet.path)[0].xyxy[2:])
    except HullspotError:
        if not allow_missing:
            raise
        return sheet.labels  # Opening it will fail again, and be reported then.
    return [label.moved(size) for label in sheet.labels]


def _image(sheet: Sheet, labels: list[Label]) -> LabelledImage:
    embedded = None if _is_found(sheet) else sheet.embedded
    objects = tuple(label for label in labels if label.name != BACKGROUND)
    return LabelledImage(
        sheet.origin if embedded else sheet.path or sheet.origin.with_suffix(".jpg"),
        objects,
        sheet.size,
        negatives=tuple(label for label in labels if label.name == BACKGROUND and not label.ignored),
        background=sheet.background and not objects,
        opener=embedded,
    )
