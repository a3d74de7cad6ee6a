"""One number for each colour, and for each named structure, over a whole data set."""

from collections import Counter
from collections.abc import Sequence
from itertools import count

from core.app.errors import InputError
from moseg.cases.entry import Outline
from moseg.cases.legend import Legend
from moseg.cases.tones import Tone
from moseg.io.structures import name_key


def number_colours(by_observer: Sequence[set[Tone]], earlier: Legend) -> dict[int, int]:
    """From 0xRRGGBB to a label: its palette index if the files agree on one, and otherwise counting from 1.

    A trained run's numbering holds, unless these masks have a palette with other colours altogether.
    """
    colours = {tone.colour for tones in by_observer for tone in tones if tone.colour is not None}
    indexed = [
        {(tone.colour, tone.number) for tone in tones if tone.colour is not None and tone.number is not None}
        for tones in by_observer
    ]
    pairs = set().union(*indexed)
    one_index_each = len(dict(pairs)) == len(pairs) and all(index for _, index in pairs)
    one_colour_each = all(len({index for _, index in own}) == len(own) for own in indexed)
    numbers = dict(pairs) if one_index_each and one_colour_each else {}
    # In format 1 a colour was its own label.
    known = dict(earlier.colours) or {colour: colour for colour in colours if colour in earlier.labels}
    if known and (colours & known.keys() or not numbers):
        numbers = dict(known)
    unnumbered = sorted(colours - numbers.keys())
    return numbers | dict(zip(unnumbered, count(max(numbers.values(), default=0) + 1)))


class Structures:
    """Numbers the chosen structures, so that a name means one label in every file, whatever its place in a list."""

    def __init__(self, by_observer: Sequence[Sequence[Outline]], first: tuple[str, ...]) -> None:
        """`first` are the names that come first: those of --structures, or of a trained run."""
        choosing = [[one for one in outlines if one.sample.names or one.chooses_values] for outlines in by_observer]
        lists = Counter(_keys(one) for outlines in choosing for one in outlines)
        first = tuple(map(name_key, first))
        self.count = max(map(len, [first, *lists]))
        self.by_name: dict[str, int] = {}
        for names in [first, *(names for names, _ in lists.most_common())]:
            if len(names) == self.count:
                free = (k for k in count(1) if k not in {self.by_name.get(name) for name in names})
                self.by_name |= {name: next(free) for name in names if name not in self.by_name}
        # A value means something only to its own observer.
        self.values = [
            next((_keys(one) for one in outlines if one.chooses_values and len(one.chosen) == self.count), first)
            for outlines in choosing
        ]

    def numbers(self, outline: Outline, observer: int) -> list[int]:
        """For each of the outline's chosen structures or values."""
        keys = _keys(outline)
        by_place = self.count == 1 or (outline.chooses_values and len(keys) == self.count)
        if by_place:
            return list(range(1, len(keys) + 1))
        table = {key: k for k, key in enumerate(self.values[observer], 1)} if outline.chooses_values else self.by_name
        if unknown := [name for name, key in zip(outline.chosen, keys, strict=True) if key not in table]:
            raise InputError(
                f"{outline.file} gives {len(keys)} of the {self.count} structures, and no other mask says which "
                f"{unknown[0]!r} is. Name it as the others do, or choose all {self.count}."
            )
        return [table[key] for key in keys]


def _keys(outline: Outline) -> tuple[str, ...]:
    return tuple(map(name_key, outline.chosen))
