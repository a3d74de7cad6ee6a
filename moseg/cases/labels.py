"""Deciding once, for a whole data set, what the values in its masks mean."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.app.errors import InputError
from moseg.cases.backgrounds import against_the_rest, is_label_number, objects_in, usual_background
from moseg.cases.entry import ANYWHERE, Entry, Outline
from moseg.cases.matching import words_of
from moseg.cases.numbering import Structures, chooses_values, number_colours
from moseg.cases.softness import settle_softness
from moseg.cases.tones import BLACK, WHITE, Tone
from moseg.io.structures import name_key
from moseg.settings import MAX_LABELS, Reading

_WHITES = {255, 2**16 - 1}  # how a picture says "marked", where a label map says 1
_OPPOSITE = 0.2  # two masks that agree on less of a picture than this are each other's negative


@dataclass(frozen=True)
class Legend:
    """What a data set's masks mean. A run keeps it, so that masks which it is scored on later mean the same."""

    labels: tuple[int, ...] = (1,)
    colours: tuple[tuple[int, int], ...] = ()  # each colour as 0xRRGGBB, with its label
    structures: tuple[str, ...] = ()  # the name of each label, if there are several
    backgrounds: tuple[int, ...] = ()  # of each observer's pictures, as 0xRRGGBB


class Labeller:
    """`decide` fills in each outline's cut and classes, and leaves `problems` and `notes`."""

    def __init__(
        self, entries: Sequence[Entry], observers: tuple[str, ...], reading: Reading, known: Legend | None
    ) -> None:
        self.entries, self.observers, self.reading, self.known = entries, observers, reading, known
        self.outlines = [[entry.outlines[k] for entry in entries] for k in range(len(observers))]
        self.problems: list[str] = []
        self.notes: list[str] = []

    def decide(self) -> Legend:
        tones = self._tones()
        backgrounds = [self._background(k, own) for k, own in enumerate(tones)]
        objects = self._objects(tones, backgrounds)
        known = self.known or Legend()
        colours = number_colours([{tone for file in own for tone in file} for own in objects], dict(known.colours))
        structures = Structures(self.outlines, self.reading.structures or known.structures)
        numbers = [
            [self._numbers(outline, k, file, colours, structures) for outline, file in zip(outlines, own, strict=True)]
            for k, (outlines, own) in enumerate(zip(self.outlines, objects, strict=True))
        ]
        labels = self._labels([[set(file.values()) for file in own] for own in numbers], structures.count)
        for observer, outlines, own in zip(self.observers, self.outlines, numbers, strict=True):
            for outline, file in zip(outlines, own, strict=True):
                outline.classes = {code: labels.index(n) + 1 if n in labels else 1 for code, n in file.items()}
            self._check_choices(observer, outlines, len(labels))
        coloured = tuple((colour, n) for colour, n in sorted(colours.items()) if n in labels and len(labels) > 1)
        legend = self.known or Legend(labels, coloured, self._shared_names(structures), tuple(backgrounds))
        if len(labels) > 1:
            self.notes.append(f"The masks hold {len(labels)} labels: {', '.join(_described(legend))}.")
        return legend

    def _tones(self) -> list[list[tuple[Tone, ...]]]:
        crisp = {tone for own in self.outlines for one in own if not one.tones.ramp for tone in one.tones.exact}
        tones = []
        for outlines in self.outlines:
            settled = settle_softness([outline.tones for outline in outlines], crisp)
            tones.append([own for own, _ in settled])
            for outline, (_, cut) in zip(outlines, settled, strict=True):
                outline.cut = cut
        return tones

    def _background(self, k: int, files: list[tuple[Tone, ...]]) -> int:
        remembered = self.known.backgrounds[k] if self.known and self.known.backgrounds else None
        background = usual_background(files, self.reading.object, remembered)
        if background is None:
            example = next(one.file for one, file in zip(self.outlines[k], files, strict=True) if len(file) > 1)
            self.problems.append(
                f"{self.observers[k]}: no one shade runs round the border of the masks, such as {example}, so the "
                "object cannot be told from the background. Say which it is with --object light or --object dark."
            )
        elif background == WHITE and self.reading.object == "auto":
            self.notes.append(
                f"{self.observers[k]}: the masks are read as a dark object on white. "
                "If that is wrong, use --object light."
            )
        return BLACK if background is None else background

    def _objects(self, tones: list[list[tuple[Tone, ...]]], backgrounds: list[int]) -> list[list[list[Tone]]]:
        """A mask that looks like a negative is read as one only if another observer's mask of its case says so."""
        objects = [[objects_in(file, usual) for file in own] for own, usual in zip(tones, backgrounds, strict=True)]
        if self.reading.object != "auto":
            return objects

        def marked(k: int, case: int) -> np.ndarray:
            outline = self.outlines[k][case]
            outline.classes = {tone.code: 1 for tone in objects[k][case]}
            return outline.classes_of(outline.sample)[:ANYWHERE]

        odd = [set(against_the_rest(own, usual)) for own, usual in zip(tones, backgrounds, strict=True)]
        for k, case in ((k, case) for k, cases in enumerate(odd) for case in sorted(cases)):
            others = [marked(j, case) for j in range(len(tones)) if case not in odd[j]]
            has_both_tones = len(tones[k][case]) > 1
            contradicted = bool(others) and (np.array(others) == marked(k, case)).mean() < _OPPOSITE
            if contradicted and has_both_tones:
                objects[k][case] = objects_in(tones[k][case], WHITE - backgrounds[k])
                self.notes.append(f"{self.entries[case].name}: {self.observers[k]}'s mask is read as a negative.")
            elif contradicted or (has_both_tones and not others):
                self.problems.append(
                    f"{self.entries[case].case.name}, {self.observers[k]}: {self.outlines[k][case].file} has the "
                    "object's shade all round its border, unlike the other masks. If it is a negative, invert it; "
                    f"if not, say --object {'light' if backgrounds[k] == BLACK else 'dark'}."
                )
        return objects

    def _numbers(
        self, outline: Outline, k: int, objects: list[Tone], colours: dict[int, int], structures: Structures
    ) -> dict[int, int]:
        """Each object tone's label number, by its code."""
        numbers = {}
        for tone in objects:
            as_colour = tone.shown in colours and (tone.colour is not None or not is_label_number(tone.shown))
            numbers[tone.code] = colours[tone.shown] if tone.shown is not None and as_colour else tone.number or 255
        if not outline.sample.names and not chooses_values(outline):
            return numbers
        stored = range(1, len(outline.chosen) + 1) if outline.sample.names else map(int, outline.chosen)
        try:
            renumbered = dict(zip(stored, structures.numbers(outline, k), strict=True))
        except InputError as error:
            self.problems.append(f"{self.observers[k]}: {error}")
            return {}
        return {code: renumbered[n] for code, n in numbers.items() if n in renumbered}

    def _labels(self, numbers: list[list[set[int]]], chosen: int) -> tuple[int, ...]:
        """Where each observer marks one thing, the labels are `(1,)`, whatever values they used."""
        used = [set().union(*own) for own in numbers]
        everything = set().union(*used)
        never_together = all(len(file) <= 1 for own in numbers for file in own)
        plain = [values - _WHITES for values in used]
        # 1 and white are two ways to mark one thing. 128 and white are two labels, if every observer uses both.
        two_labels = all(len(values) > 1 for values in used) and not all(values <= {1} for values in plain)
        single = chosen <= 1 and never_together and all(len(values) <= 1 for values in plain) and not two_labels
        labels = (1,) if single else tuple(sorted(everything))
        if self.known:
            if (not single) if len(self.known.labels) == 1 else not everything <= set(self.known.labels):
                self.problems.append(
                    f"The masks hold the labels {sorted(everything)} but the run learnt "
                    f"{', '.join(_described(self.known))}. Renumber them, or choose some with FILE#VALUE."
                )
            return self.known.labels
        white_alone = all(len(file) == 1 for own in numbers for file in own if file & _WHITES)
        if not everything:
            self.problems.append("Every mask is empty. Check that the right files and structures are named.")
        elif len(labels) > MAX_LABELS:
            self.problems.append(f"The masks hold {len(labels)} labels; the limit is {MAX_LABELS}. Merge some.")
        elif not single and everything not in used:
            found = "; ".join(
                f"{name} uses {sorted(values)}" for name, values in zip(self.observers, used, strict=True)
            )
            self.problems.append(
                f"The observers number their labels differently: {found}. Give each structure one value."
            )
        elif not single and everything & _WHITES and white_alone and 1 in everything:
            example = next(
                one.file
                for outlines, own in zip(self.outlines, numbers, strict=True)
                for one, file in zip(outlines, own, strict=True)
                if file & _WHITES
            )
            self.problems.append(
                f"{example} is black and white, but other masks hold the labels {sorted(everything - _WHITES)}. "
                "Give its object its label's number."
            )
        return labels or (1,)

    def _check_choices(self, observer: str, outlines: list[Outline], labels: int) -> None:
        """Nothing that the user asked for may be passed over, and nothing that differs may be taken as the same."""
        if labels > 1 and (soft := [one for one in outlines if one.cut]):
            self.problems.append(
                f"{observer}: {soft[0].file} has soft edges, which cannot say which of {labels} labels is meant. "
                "Export it as PNG, resized by nearest neighbour if at all."
            )
        plain = [one for one in outlines if one.chosen and not one.sample.names and not chooses_values(one)]
        none_named = not any(one.sample.names for own in self.outlines for one in own) and not self.known
        if wrong := [one for one in plain if one.file.structures or none_named or labels > len(one.chosen)]:
            self.problems.append(
                f"{observer}: {wrong[0].file} is a plain label map, so it has no structure called "
                f"{wrong[0].chosen[0]!r}. Choose its labels by value, as in {wrong[0].file.path.name}#1."
            )
        choosing = [one for one in outlines if chooses_values(one)]
        found = {label for one in choosing for label in one.classes.values()}
        if choosing and len(found) < max(len(one.chosen) for one in choosing) and not self.known:
            held = sorted({tone.number for one in choosing for tone in one.tones.exact if tone.number})
            self.problems.append(
                f"{observer}: {choosing[0].file} and the like hold the values {held}, which lack some of "
                f"{', '.join(choosing[0].chosen)}. Choose among those."
            )
        if labels == 1 and not self.reading.structures:
            self._check_lone_names(observer, [one for one in outlines if one.sample.names and not one.file.structures])
        if empty := sum(not one.classes for one in outlines):
            self.notes.append(f"{observer}: {empty} of {len(outlines)} masks are empty.")

    def _check_lone_names(self, observer: str, outlines: list[Outline]) -> None:
        """Files that hold one structure each need no name, as long as it is the same one."""
        by_name = {"".join(w for w in words_of(one.chosen[0]) if not w.isdigit()): one for one in outlines}
        names = sorted(by_name.keys() - {"", "segment", "roi"}, key=len)
        if others := [name for name in names if names[0] not in name]:
            one, other = by_name[names[0]], by_name[others[0]]
            self.problems.append(
                f"{observer}: {one.file} holds {one.chosen[0]!r} but {other.file} holds {other.chosen[0]!r}. "
                "If they are the same structure, name each in the table as FILE#NAME."
            )

    def _shared_names(self, structures: Structures) -> tuple[str, ...]:
        """Each label's name, if several patients' files use it. One patient's may hold their own name."""
        patients = defaultdict(set)
        for entry in self.entries:
            for outline in entry.outlines:
                if len(outline.sample.names) == structures.count > 1:
                    patients[tuple(map(name_key, outline.chosen))].add(entry.group)
        names = max(patients, key=lambda names: len(patients[names]), default=())
        return tuple(sorted(names, key=structures.by_name.__getitem__)) if len(patients[names]) > 1 else ()


def _described(legend: Legend) -> list[str]:
    colours = {label: f"#{colour:06x}" for colour, label in legend.colours}
    names = dict(enumerate(legend.structures, 1))
    return [f"{n} ({meaning})" if (meaning := names.get(n) or colours.get(n)) else str(n) for n in legend.labels]
