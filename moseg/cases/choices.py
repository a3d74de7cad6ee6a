"""Nothing that the user chose from a mask file may be passed over, and nothing that differs taken as the same."""

from collections.abc import Iterator

from moseg.cases.matching import words_of
from moseg.cases.observer import Observer

_DEFAULT_NAMES = {"", "segment", "roi"}  # what programs call a structure that was given no name


def names_on_label_maps(observer: Observer, labels: int, names_are_used: bool) -> Iterator[str]:
    """`--structures` passes over a plain map only where other masks have those names and it has no more labels."""
    for outline in observer.outlines:
        is_plain = bool(outline.chosen) and not outline.sample.names and not outline.chooses_values
        if is_plain and (outline.file.structures or not names_are_used or labels > len(outline.chosen)):
            yield (
                f"{observer.name}: {outline.file} is a plain label map, so it has no structure called "
                f"{outline.chosen[0]!r}. Choose its labels by value, as in {outline.file.path.name}#1."
            )
            return


def absent_values(observer: Observer) -> Iterator[str]:
    """A value may be absent from a case, but not from all."""
    choosing = [outline for outline in observer.outlines if outline.chooses_values]
    found = {label for outline in choosing for label in outline.classes.values()}
    if choosing and len(found) < max(len(outline.chosen) for outline in choosing):
        held = sorted({tone.number for outline in choosing for tone in outline.tones.exact if tone.number})
        yield (
            f"{observer.name}: {choosing[0].file} and the like hold the values {held}, which lack some of "
            f"{', '.join(choosing[0].chosen)}. Choose among those."
        )


def unlike_lone_structures(observer: Observer) -> Iterator[str]:
    """Files that hold one structure each need no name, as long as it is the same one."""
    by_name = {
        "".join(word for word in words_of(outline.chosen[0]) if not word.isdigit()): outline
        for outline in observer.outlines
        if outline.sample.names and not outline.file.structures
    }
    names = sorted(by_name.keys() - _DEFAULT_NAMES, key=lambda name: (len(name), name))
    if others := [name for name in names if names[0] not in name]:
        one = by_name[names[0]]
        other = by_name[others[0]]
        yield (
            f"{observer.name}: {one.file} holds {one.chosen[0]!r} but {other.file} holds {other.chosen[0]!r}. "
            "If they are the same structure, name each in the table as FILE#NAME."
        )
