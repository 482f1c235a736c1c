"""HRSC2016's XML, whose classes are named in the set's sysdata.xml."""

from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from hullspot.core.progress import note
from hullspot.labels.formats import values
from hullspot.labels.formats.contents import Contents, Sheet
from hullspot.labels.formats.documents import fields_of, nearest_folders, read_each, read_whole, read_xml
from hullspot.labels.labels import Label


def hrsc_names(path: Path) -> dict[str, str]:
    """The name of each Class_ID, for the label files in one folder."""
    for folder in nearest_folders(path):
        if (listing := folder / "sysdata.xml").is_file():
            classes = map(fields_of, read_xml(listing).iter("HRSC_Class"))
            return {one["Class_ID"]: one["Class_EngName"] for one in classes if {"Class_ID", "Class_EngName"} <= {*one}}
    note(f"No sysdata.xml lies in or above {path.parent}, so the classes go by their numbers.")
    return {}


def read_hrsc(path: Path, root: Element, names: dict[str, str]) -> Contents:
    sheet = read_whole(path, fields_of(root), partial(_sheet, path))
    objects = enumerate(map(fields_of, root.iter("HRSC_Object")), 1)
    sheet.labels = read_each(path, "object", objects, partial(_label, names))
    return Contents("HRSC2016", [sheet])


def _sheet(path: Path, fields: dict[str, str]) -> Sheet:
    size = values.stated_size(fields.get("Img_SizeWidth"), fields.get("Img_SizeHeight"))
    return Sheet(path, f"{fields.get('Img_FileName', path.stem)}.{fields.get('Img_FileFmt', 'bmp')}", size)


def _label(names: dict[str, str], fields: dict[str, str]) -> Label:
    name = values.class_name(names.get(fields["Class_ID"], fields["Class_ID"]))
    x, y, width, height, angle = values.numbers(fields, "mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang")
    return values.turned(name, x, y, width, height, angle, values.is_ignored(fields))
