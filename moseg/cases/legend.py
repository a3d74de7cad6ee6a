"""What a data set's masks mean. A run keeps it, so that masks which it is scored on later mean the same."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Legend:
    labels: tuple[int, ...] = (1,)
    colours: tuple[tuple[int, int], ...] = ()  # each colour as 0xRRGGBB, with its label
    structures: tuple[str, ...] = ()  # the name of each label, if there are several
    backgrounds: tuple[int, ...] = ()  # of each observer's pictures, as 0xRRGGBB

    def describe(self) -> str:
        """As in "1 (liver), 2 (spleen)"."""
        meanings = {label: f"#{colour:06x}" for colour, label in self.colours} | dict(enumerate(self.structures, 1))
        return ", ".join(f"{label} ({meanings[label]})" if label in meanings else str(label) for label in self.labels)
