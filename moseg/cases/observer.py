"""One observer's masks over the whole data set, and what is decided for all of them at once."""

from dataclasses import dataclass, field

import numpy as np

from moseg.cases.backgrounds import against_the_rest, objects_in, usual_background
from moseg.cases.entry import ANYWHERE, Entry, Outline
from moseg.cases.softness import settle_softness
from moseg.cases.tones import BLACK, WHITE, Tone

_OPPOSITE = 0.2  # two masks that agree on less of a picture than this are each other's negative


@dataclass
class Remarks:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Observer:
    """Each list has an item for each case that they outlined."""

    name: str
    cases: list[int]
    outlines: list[Outline]
    tones: list[tuple[Tone, ...]] = field(default_factory=list)
    background: int = BLACK
    objects: list[list[Tone]] = field(default_factory=list)
    numbers: list[dict[int, int]] = field(default_factory=list)  # of the objects' labels, by their tones' codes

    @staticmethod
    def of(name: str, number: int, entries: list[Entry]) -> "Observer":
        cases = [case for case, entry in enumerate(entries) if number in entry.outlines]
        return Observer(name, cases, [entries[case].outlines[number] for case in cases])

    @property
    def used(self) -> set[int]:
        return {number for file in self.numbers for number in file.values()}

    def settle_edges(self, crisp: set[Tone]) -> None:
        settled = settle_softness([outline.tones for outline in self.outlines], crisp)
        for outline, (tones, cut) in zip(self.outlines, settled, strict=True):
            self.tones.append(tones)
            outline.cut = cut

    def settle_background(self, shade: str, remembered: int | None, remarks: Remarks) -> None:
        background = usual_background(self.tones, shade, remembered)
        if background is None:
            example = next(one.file for one, tones in zip(self.outlines, self.tones, strict=True) if len(tones) > 1)
            remarks.problems.append(
                f"{self.name}: no one shade runs round the border of the masks, such as {example}, so the object "
                "cannot be told from the background. Say which it is with --object light or --object dark."
            )
        elif background == WHITE and shade == "auto":
            remarks.notes.append(
                f"{self.name}: the masks are read as a dark object on white. If that is wrong, use --object light."
            )
        self.background = BLACK if background is None else background
        self.objects = [objects_in(tones, self.background) for tones in self.tones]

    def marked(self, case: int) -> np.ndarray:
        """At the case's sample of voxels from anywhere."""
        own = self.cases.index(case)
        outline = self.outlines[own]
        return np.isin(outline.codes_of(outline.sample)[:ANYWHERE], [tone.code for tone in self.objects[own]])


def settle_negatives(observers: list[Observer], entries: list[Entry], remarks: Remarks) -> None:
    """A mask that looks like a negative is read as one only if another observer's mask of its case says so."""
    odd = {one.name: [one.cases[own] for own in against_the_rest(one.tones, one.background)] for one in observers}
    for observer in observers:
        for case in odd[observer.name]:
            own = observer.cases.index(case)
            others = [other.marked(case) for other in observers if case in other.cases and case not in odd[other.name]]
            contradicted = bool(others) and (np.array(others) == observer.marked(case)).mean() < _OPPOSITE
            has_both_tones = len(observer.tones[own]) > 1
            if contradicted and has_both_tones:
                observer.objects[own] = objects_in(observer.tones[own], WHITE - observer.background)
                remarks.notes.append(f"{entries[case].name}: {observer.name}'s mask is read as a negative.")
            elif contradicted or (has_both_tones and not others):
                remarks.problems.append(
                    f"{entries[case].case.name}, {observer.name}: {observer.outlines[own].file} has the object's "
                    "shade all round its border, unlike the other masks. If it is a negative, invert it; "
                    f"if not, say --object {'light' if observer.background == BLACK else 'dark'}."
                )
