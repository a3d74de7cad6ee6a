"""Deciding once, for a whole data set, what the values in its masks mean."""

from collections import defaultdict
from collections.abc import Iterator

from core.app.errors import InputError
from moseg.cases.backgrounds import is_label_number
from moseg.cases.choices import absent_values, names_on_label_maps, unlike_lone_structures
from moseg.cases.entry import Entry, Outline
from moseg.cases.legend import Legend
from moseg.cases.numbering import Structures, number_colours
from moseg.cases.observer import Observer, Remarks, settle_negatives
from moseg.cases.tones import Tone
from moseg.io.structures import name_key
from moseg.settings import MAX_LABELS, Reading

_WHITES = {255, 2**16 - 1}  # how a picture says "marked", where a label map says 1


def decide_labels(
    entries: list[Entry], names: tuple[str, ...], reading: Reading, known: Legend | None
) -> tuple[Legend, Remarks]:
    """Fills in each outline's cut and classes. `known` is a trained run's legend, if the cases are for scoring it."""
    observers = [Observer.of(name, k, entries) for k, name in enumerate(names)]
    outlines = [outline for observer in observers for outline in observer.outlines]
    remarks = Remarks()
    earlier = known or Legend()

    crisp = {tone for outline in outlines if not outline.tones.ramp for tone in outline.tones.exact}
    for k, observer in enumerate(observers):
        observer.settle_edges(crisp)
        remembered = earlier.backgrounds[k] if k < len(earlier.backgrounds) else None
        observer.settle_background(reading.object, remembered, remarks)
    if reading.object == "auto":
        settle_negatives(observers, entries, remarks)

    colours = number_colours([{tone for tones in one.objects for tone in tones} for one in observers], earlier)
    structures = Structures([observer.outlines for observer in observers], reading.structures or earlier.structures)
    for k, observer in enumerate(observers):
        for outline, objects in zip(observer.outlines, observer.objects, strict=True):
            numbers = {tone.code: _number(tone, colours) for tone in objects}
            observer.numbers.append(_chosen(numbers, outline, structures, k, remarks))

    everything = sorted(set().union(*(observer.used for observer in observers)))
    one_thing = structures.count <= 1 and _mark_one_thing(observers)
    labels = known.labels if known else (1,) if one_thing or not everything else tuple(everything)
    for observer in observers:
        for outline, numbers in zip(observer.outlines, observer.numbers, strict=True):
            outline.classes = {code: labels.index(n) + 1 if n in labels else 1 for code, n in numbers.items()}
    legend = known or Legend(
        labels=labels,
        colours=tuple((colour, n) for colour, n in sorted(colours.items()) if len(labels) > 1 and n in labels),
        structures=_shared_names(entries, structures),
        backgrounds=tuple(observer.background for observer in observers),
    )

    if known is None:
        remarks.problems += _numbering_problems(observers, set(everything), one_thing)
    elif not (one_thing if len(labels) == 1 else set(everything) <= set(labels)):
        remarks.problems.append(
            f"The masks hold the labels {everything} but the run learnt {known.describe()}. "
            "Renumber them, or choose some with FILE#VALUE."
        )
    _remark_on_observers(observers, legend, reading, is_new=known is None, remarks=remarks)
    return legend, remarks


def _number(tone: Tone, colours: dict[int, int]) -> int:
    """A grey is a colour if coloured masks have it too, and otherwise a number."""
    if (
        tone.shown is not None
        and tone.shown in colours
        and (tone.colour is not None or not is_label_number(tone.shown))
    ):
        return colours[tone.shown]
    return tone.number or 255  # a black object counts as a white one


def _chosen(
    numbers: dict[int, int], outline: Outline, structures: Structures, observer: int, remarks: Remarks
) -> dict[int, int]:
    """Only the structures or values that were asked for, under their numbers in the data set."""
    if not outline.sample.names and not outline.chooses_values:
        return numbers
    stored = range(1, len(outline.chosen) + 1) if outline.sample.names else map(int, outline.chosen)
    try:
        renumbered = dict(zip(stored, structures.numbers(outline, observer), strict=True))
    except InputError as error:
        remarks.problems.append(str(error))
        return {}
    return {code: renumbered[n] for code, n in numbers.items() if n in renumbered}


def _mark_one_thing(observers: list[Observer]) -> bool:
    """Whether there is one label, whatever value each observer gave it."""
    if any(len(set(numbers.values())) > 1 for observer in observers for numbers in observer.numbers):
        return False
    if any(len(observer.used - _WHITES) > 1 for observer in observers):
        return False
    # 1 and white are two ways to mark one thing. 128 and white are two labels, if every observer uses both.
    all_use_two = all(len(observer.used) > 1 for observer in observers)
    return not all_use_two or all(observer.used - _WHITES <= {1} for observer in observers)


def _numbering_problems(observers: list[Observer], everything: set[int], one_thing: bool) -> Iterator[str]:
    with_white = [
        (outline, set(numbers.values()))
        for observer in observers
        for outline, numbers in zip(observer.outlines, observer.numbers, strict=True)
        if _WHITES & set(numbers.values())
    ]
    if not everything:
        yield "Every mask is empty. Check that the right files and structures are named."
    elif one_thing:
        return
    elif len(everything) > MAX_LABELS:
        yield f"The masks hold {len(everything)} labels; the limit is {MAX_LABELS}. Merge some."
    elif not any(observer.used == everything for observer in observers):
        found = "; ".join(f"{observer.name} uses {sorted(observer.used)}" for observer in observers)
        yield f"The observers number their labels differently: {found}. Give each structure one value."
    elif 1 in everything and with_white and all(len(values) == 1 for _, values in with_white):
        yield (
            f"{with_white[0][0].file} is black and white, but other masks hold the labels "
            f"{sorted(everything - _WHITES)}. Give its object its label's number."
        )


def _remark_on_observers(
    observers: list[Observer], legend: Legend, reading: Reading, is_new: bool, remarks: Remarks
) -> None:
    count = len(legend.labels)
    names_are_used = not is_new or any(one.sample.names for observer in observers for one in observer.outlines)
    for observer in observers:
        if count > 1 and (soft := [outline for outline in observer.outlines if outline.cut]):
            remarks.problems.append(
                f"{observer.name}: {soft[0].file} has soft edges, which cannot say which of {count} labels is meant. "
                "Export it as PNG, resized by nearest neighbour if at all."
            )
        remarks.problems += names_on_label_maps(observer, count, names_are_used)
        if is_new:
            remarks.problems += absent_values(observer)
        if count == 1 and not reading.structures:
            remarks.problems += unlike_lone_structures(observer)
        if empty := sum(not outline.classes for outline in observer.outlines):
            remarks.notes.append(f"{observer.name}: {empty} of {len(observer.outlines)} masks are empty.")


def _shared_names(entries: list[Entry], structures: Structures) -> tuple[str, ...]:
    """Each label's name, if several patients' files use it. One patient's may hold their own name."""
    patients = defaultdict(set)
    for entry in entries:
        for outline in entry.outlines.values():
            if len(outline.sample.names) == structures.count > 1:
                patients[tuple(map(name_key, outline.chosen))].add(entry.group)
    names = max(patients, key=lambda names: len(patients[names]), default=())
    return tuple(sorted(names, key=structures.by_name.__getitem__)) if len(patients[names]) > 1 else ()
