"""How a model study spends its runs."""

from dataclasses import dataclass

from doetune.checks import whole
from doetune.errors import SpecError, suggest

DESIGNS = ("optimal", "ccd", "face-centred")
SYNONYMS = {"circumscribed": "ccd", "face-centered": "face-centred"}


@dataclass(frozen=True)
class Options:
    """See `dt.model`."""

    design: str = "optimal"
    replicates: int | None = None
    screen: bool = False
    confirmation: int | None = None
    repeats: int = 3
    runs_per_instance: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "design", SYNONYMS.get(str(self.design), self.design))
        if self.design not in DESIGNS:
            raise SpecError(f"design {self.design!r} is unknown. {suggest(self.design, DESIGNS)}")
        if self.screen not in (True, False):
            raise SpecError(f"screen must be True or False, not {self.screen!r}.")
        if self.replicates is not None and self.design == "optimal":
            raise SpecError('replicates goes with design="ccd" or "face-centred". Remove it.')
        for name in ("replicates", "confirmation", "repeats", "runs_per_instance"):
            if (value := getattr(self, name)) is not None or name == "repeats":
                object.__setattr__(
                    self, name, whole(value, name, least=int(name != "confirmation"))
                )

    def confirming(self, runs: int) -> int:
        """How many of so many runs confirm the model."""
        usual = min(max(runs // 7, 45), runs // 4)
        return usual if self.confirmation is None else min(self.confirmation, runs)
