"""What the user and the model say about how a scene becomes 8-bit RGB."""

from dataclasses import dataclass

RGB = ("red", "green", "blue")


@dataclass(frozen=True)
class Reading:
    bands: tuple[str, ...] = ()  # from --bands: names, or numbers from 1
    taught_bands: tuple[str, ...] = ()  # the model's; without either, the file's own colours are read
    stretch: str = "none"  # the model's method; with "none", deeper pixels get the one that suits their bands


AS_IT_IS = Reading()
