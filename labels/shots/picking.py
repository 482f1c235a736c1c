"""Taking some classes, or a few shots of each, from a larger labelled set."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.core.progress import note
from hullspot.core.sampling import spread_out
from hullspot.labels.labels import Label, LabelledImage, Labels, class_key


def with_classes(labels: Labels, names: str | Sequence[str]) -> Labels:
    """Only these classes. A string lists them with commas, unless it is the name of one."""
    known = {class_key(name): name for name in labels.classes}
    listed = [names] if isinstance(names, str) else names
    parts = (part for name in listed for part in ([name] if class_key(name) in known else name.split(",")))
    wanted = {class_key(part): part.strip() for part in parts if part.strip()}
    if not wanted or wanted.keys() - known.keys():
        absent = next((name for key, name in wanted.items() if key not in known), "")
        raise HullspotError(f"{labels.path} has no box of '{absent}'. Its classes are: {', '.join(labels.classes)}.")
    images = (
        replace(image, labels=tuple(label for label in image.labels if class_key(label.name) in wanted))
        for image in labels.images
    )
    return Labels(labels.path, tuple(images), tuple(known[key] for key in wanted))


def with_shots(labels: Labels, count: int, seed: int, exhaustive: bool) -> Labels:
    """So many examples of each class, at random. With one seed, a smaller count gives a subset of a larger one.

    In `exhaustive` labels, and beside `background` boxes, the other examples become ignored regions: they would
    otherwise be learned as background.
    """
    if count < 1:
        raise HullspotError(f"--shots must be at least 1, not {count}.")
    rng, chosen = np.random.default_rng(seed), set[Label]()
    for name, examples in _by_class(labels).items():
        if len(examples) < count:
            note(f"{labels.path} has only {len(examples)} of '{name}'.")
        chosen.update(examples[index][1] for index in rng.permutation(len(examples))[:count])
    images = (
        replace(
            image,
            labels=tuple(
                label if label in chosen else replace(label, ignored=True)
                for label in image.labels
                if label in chosen or label.ignored or exhaustive or image.negatives
            ),
        )
        for image in labels.images
        if image.background or image.negatives or not chosen.isdisjoint(image.labels)
    )
    return replace(labels, images=tuple(images))


def spread_shots(labels: Labels, most: int) -> Iterator[tuple[LabelledImage, list[Label]]]:
    """All the shots or, of very many, an even share of each class, image by image."""
    by_class, by_image = _by_class(labels), defaultdict(list)
    for examples in by_class.values():
        for image, label in spread_out(examples, max(3, most // len(by_class))):
            by_image[image].append(label)
    yield from by_image.items()


def _by_class(labels: Labels) -> dict[str, list[tuple[LabelledImage, Label]]]:
    by_class = defaultdict(list)
    for image, label in labels.examples():
        by_class[class_key(label.name)].append((image, label))
    return by_class
