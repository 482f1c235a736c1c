"""When a scene was taken."""

import re
from datetime import date, datetime, timedelta

from rasterio.io import DatasetReader

# TIFFTAG_DATETIME is not among them: it tells when the file was written, in no stated time zone.
_TAGS = (
    *("ACQUISITIONDATETIME", "ACQUISITION_DATETIME", "ACQUISITION_START_TIME", "ACQUISITION_TIME", "SENSING_TIME"),
    *("PRODUCT_START_TIME", "NITF_IDATIM", "DATETIME", "ACQUISITION_DATE", "DATE_ACQUIRED", "DATE"),
)
_MOMENT = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-:]?(\d\d)[-:]?(\d\d)[T_ ]?(\d\d):?(\d\d):?(\d\d)(?!\d)"
    r"(?:[.,]\d+)? ?(?:UTC|GMT)?(?:([+-])(\d\d?):?(\d\d)?(?!\d))?",
    re.IGNORECASE,
)
_STAMP_IN_NAME = re.compile(r"(?<!\d)\d{8}T\d{6}(?!\d)", re.IGNORECASE)


def acquisition_time(dataset: DatasetReader, names: list[str]) -> str | None:
    """In ISO 8601, from the tags or else from a file's name. Where only the day is known, that."""
    tags = {key.upper(): value for key, value in (dataset.tags() | dataset.tags(ns="IMAGERY")).items()}
    stated = [tags[key] for key in _TAGS if key in tags]
    stamps = [match[0] for name in names if (match := _STAMP_IN_NAME.search(name))]
    return next(filter(None, [*map(_moment, stated + stamps), *map(_day, stated)]), None)


def _moment(text: str) -> str | None:
    if not (match := _MOMENT.match(text.strip())):
        return None
    sign, hours, minutes = match.groups()[6:]
    ahead = timedelta(hours=int(sign + hours), minutes=int(sign + (minutes or "0"))) if sign else timedelta()
    try:
        return f"{(datetime(*map(int, match.groups()[:6])) - ahead).isoformat()}Z"  # type: ignore[arg-type]
    except ValueError:
        return None


def _day(text: str) -> str | None:
    try:
        return date.fromisoformat(text.strip()).isoformat()
    except ValueError:
        return None
