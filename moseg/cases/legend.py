"""What a data set's masks mean. A run keeps it, so that masks which it is scored on later mean the same."""

from dataclasses import dataclass

from core.app.errors import InputError


@dataclass(frozen=True)
class Legend:
    labels: tuple[int, ...] = (1,)
    colours: tuple[tuple[int, int], ...] = ()  # each colour as 0xRRGGBB, with its label
    structures: tuple[str, ...] = ()  # the name of each label, if there are several
    backgrounds: tuple[int, ...] = ()  # of each observer's pictures, as 0xRRGGBB
    names: tuple[str, ...] = ()  # of each label, from a data set's description; empty text if it gives none

    @property
    def titles(self) -> tuple[str, ...]:
        """What reports and files call each label."""
        meanings = self._meanings()
        return tuple(meanings.get(label, f"label {label}") for label in self.labels)

    def index(self, label: int | str) -> int:
        """From a label's value or name."""
        known = [title.casefold() for title in self.titles] if isinstance(label, str) else list(self.labels)
        key = label.casefold() if isinstance(label, str) else label
        if key not in known:
            raise InputError(f"The run has no label {label!r}. Give one of: {self.describe()}.")
        return known.index(key)  # type: ignore[arg-type]

    def describe(self) -> str:
        """As in "1 (liver), 2 (spleen)"."""
        meanings = {label: f"#{colour:06x}" for colour, label in self.colours} | self._meanings()
        return ", ".join(f"{label} ({meanings[label]})" if label in meanings else str(label) for label in self.labels)

    def _meanings(self) -> dict[int, str]:
        described = {label: name for label, name in zip(self.labels, self.names, strict=False) if name}
        return dict(enumerate(self.structures, 1)) | described
