"""Which parts a model has."""

from dataclasses import dataclass

from hullspot.core.errors import HullspotError

# For each preset, the parts that can be left out: those that its paper ablates.
SWITCHES = {
    "edge": (),
    "context": ("fe", "gfpe", "gcu", "ffm"),
    "relation": ("attention", "global", "local", "patch"),
}
RECIPE_NAMES = ("paper", "short")
_WINDOWS = range(1, 8, 2)
_WIDTH_LIMITS = (0.125, 8.0)


@dataclass(frozen=True)
class Design:
    arch: str = "edge"
    width: float = 1.0
    without: tuple[str, ...] = ()
    window: int = 3  # the side of the support kernels of `relation`
    recipe: str = "paper"  # by which a paper's preset is trained, and then taught
    narrow: bool = False  # whether the backbone of `edge` has been pruned, as the starter's is

    def __post_init__(self) -> None:
        if self.arch not in SWITCHES:
            raise HullspotError(f"there is no preset '{self.arch}'. The presets are: {', '.join(SWITCHES)}.")
        if not _WIDTH_LIMITS[0] <= self.width <= _WIDTH_LIMITS[1]:
            raise HullspotError(f"the width must be between 0.125 and 8, not {self.width}.")
        for part in set(self.without) - set(SWITCHES[self.arch]):
            known = ", ".join(SWITCHES[self.arch]) or "none"
            raise HullspotError(f"the '{self.arch}' preset has no part '{part}' to leave out. Its switches: {known}.")
        if self.window not in _WINDOWS or (self.arch != "relation" and self.window != Design.window):
            raise HullspotError("only the 'relation' preset has a window, and it is 1, 3, 5 or 7.")
        if self.recipe not in RECIPE_NAMES or (self.arch == "edge" and self.recipe != Design.recipe):
            raise HullspotError(f"only the papers' presets have a choice of recipe: {' or '.join(RECIPE_NAMES)}.")

    def has(self, part: str) -> bool:
        return part in SWITCHES[self.arch] and part not in self.without
