"""Matching new cases' observers and channels to a run's, by name."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace

from core.app.errors import InputError
from moseg.cases.case import Cases


def match_observers(cases: Cases, wanted: tuple[str, ...]) -> Cases:
    """With a column for each of the run's observers, in its order. One whom it does not know keeps their own name."""
    matched = _by_name(cases.observers, wanted, _spelt_alike, _contained)
    unknown = [k for k in range(len(cases.observers)) if k not in matched.values()]
    stand_in = len(cases.observers) == len(wanted)
    if not matched and not stand_in:
        raise InputError(
            f"The run has the observers {', '.join(wanted)}, but the cases have "
            f"{', '.join(cases.observers) or 'none'}. Name the columns or folders as the run does, or place "
            "somebody new with moseg match."
        )
    notes = list(cases.notes)
    if unknown:
        fate = "scored under their own names" if stand_in else "left out"
        names = ", ".join(cases.observers[k] for k in unknown)
        notes.append(f"The run's observers are {', '.join(wanted)}. It does not know {names}: {fate}.")
    columns = dict(enumerate(_filled(matched, unknown, len(wanted)))) if stand_in else matched
    observers = [name if j in matched or not stand_in else cases.observers[columns[j]] for j, name in enumerate(wanted)]
    return replace(_rearranged(cases, observers, columns), notes=notes)


def add_observers(cases: Cases, known: tuple[str, ...]) -> Cases:
    """With a column for each of a run's observers, and after those the new ones."""
    matched = _by_name(cases.observers, known, _spelt_alike, _contained)
    new = [k for k in range(len(cases.observers)) if k not in matched.values()]
    observers = [*known, *(cases.observers[k] for k in new)]
    return _rearranged(cases, observers, matched | dict(enumerate(new, len(known))))


def _rearranged(cases: Cases, observers: list[str], columns: dict[int, int]) -> Cases:
    """`columns` says where each new column's masks are now. The others stay empty."""
    sources = [columns.get(j) for j in range(len(observers))]
    rows = [replace(case, masks=tuple(None if k is None else case.masks[k] for k in sources)) for case in cases.cases]
    return replace(cases, observers=tuple(observers), cases=rows)


def match_channels(cases: Cases, wanted: tuple[str, ...]) -> Cases:
    """With the images in the run's order. Only channels without a name are taken by their place."""
    given = cases.channels
    matched = _by_name(given, wanted, _spelt_alike)
    unknown = [k for k in range(len(given)) if k not in matched.values()]
    if not wanted or (len(given) != len(wanted) and not any(map(_is_name, given)) and len(matched) < len(wanted)):
        return cases  # a run that kept no names, or channels in one file: only their number can be checked
    order = _filled(matched, unknown, len(wanted))
    lacking = len(order) < len(wanted) or (len(given) > len(wanted) > len(matched))
    if lacking or any(j not in matched and _is_name(wanted[j]) and _is_name(given[k]) for j, k in enumerate(order)):
        raise InputError(
            f"The run learnt from the channels {_columns(wanted)}, but the cases have {_columns(given)}. "
            "Give a table whose image columns have the run's names."
        )
    if any(len(case.images) != len(given) for case in cases.cases):  # several named channels in one file
        if order != list(range(len(given))):
            raise InputError(
                f"The run learnt from the channels {', '.join(wanted)}, but the files hold {', '.join(given)}. "
                "Save them in the run's order."
            )
        return cases
    notes = list(cases.notes)
    if len(wanted) > 1 and len(matched) < len(wanted):
        taken = _columns([given[k] for k in order])
        notes.append(f"The channels {taken} are taken to be the run's {_columns(wanted)}, in that order.")
    reordered = [replace(case, images=tuple(case.images[k] for k in order)) for case in cases.cases]
    return replace(cases, channels=wanted, cases=reordered, notes=notes)


def find_name(name: str, known: Sequence[str]) -> int | None:
    """The place of the one known name that is spelt like it, or that holds it."""
    return _by_name(known, [name], _spelt_alike, _contained).get(0)


def words_of(name: str) -> tuple[str, ...]:
    """Without case, accents and punctuation."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    return tuple(re.findall(r"\d+|[^\W\d_]+", plain.casefold()))


def _spelt_alike(one: str, other: str) -> bool:
    return "".join(words_of(one)) == "".join(words_of(other))


def _contained(one: str, other: str) -> bool:
    """As "Li" is in "test set Li". Good for people, but not for channels: t1 is not t1c."""
    shorter, longer = sorted((words_of(one), words_of(other)), key=len)
    return _is_name("".join(shorter)) and set(shorter) <= set(longer)


def _by_name(given: Sequence[str], wanted: Sequence[str], *kinds: Callable[[str, str], bool]) -> dict[int, int]:
    """The index in `given` for each index in `wanted` that has exactly one match; the closest kind of match first."""
    matched: dict[int, int] = {}
    for same in (str.__eq__, *kinds):
        pairs = [
            (j, k)
            for j, name in enumerate(wanted)
            for k, other in enumerate(given)
            if j not in matched and k not in matched.values() and same(name, other)
        ]
        matched |= {j: k for j, k in pairs if sum(j == a or k == b for a, b in pairs) == 1}
    return matched


def _filled(matched: dict[int, int], unknown: list[int], count: int) -> list[int]:
    """The matches, with the gaps between them filled in order for as long as there is something to fill them."""
    spare = iter(unknown)
    order = [matched[j] if j in matched else next(spare, None) for j in range(count)]
    return [k for k in order if k is not None]


def _is_name(channel: str) -> bool:
    return bool(channel) and not channel.isdigit()


def _columns(channels: Sequence[str]) -> str:
    return ", ".join(f"image_{name}" if name else "image" for name in channels)
