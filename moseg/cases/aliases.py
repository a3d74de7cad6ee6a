"""What a case is called in anything that is stored, so that no name gives a patient away."""

from collections.abc import Sequence

from moseg.cases.case import Case
from moseg.cases.matching import words_of
from moseg.io.volume import Identity

_PLAIN_WORDS = {
    "case", "patient", "pat", "pt", "subject", "sub", "ses", "study", "series", "scan", "image", "img", "im", "slice",
    "sample", "synthetic", "phantom", "train", "test", "val", "pre", "post", "left", "right", "ct", "mr", "mri", "pet",
}  # fmt: skip
_MOST_DIGITS = 4  # a running number; hospital numbers and dates have more
_SHORTEST_ID = 3  # anything shorter is found in most names by chance


def stored_names(cases: Sequence[Case], identities: Sequence[Identity | None], cautious: bool) -> list[str]:
    """Each case's own name, or `case-N` for the N-th case if that names the patient in its DICOM header.

    A run folder is passed on with its model, and most files have no header to compare with. So `cautious` keeps only
    names that cannot be a person's: plain words, one word that all cases have, and a running number.
    """
    words = [words_of(case.name) for case in cases]
    in_all = set.intersection(*map(set, words)) if len(cases) > 1 else set()
    in_all = {word for word in in_all - _PLAIN_WORDS if len(word) > 1 and not word.isdigit()}
    plain = _PLAIN_WORDS | (in_all if len(in_all) == 1 else set())

    telling = []
    for case, own, identity in zip(cases, words, identities, strict=True):
        known = [identity.patient_id, identity.patient_name, *identity.other_identifiers] if identity else []
        if cautious:
            known.append(case.patient or "")
        telling.append(any(_contains(own, text) for text in known) or (cautious and not _is_plain(own, plain)))
    kept = {case.name.casefold() for case, tells in zip(cases, telling, strict=True) if not tells}
    taken = kept | {case.patient.casefold() for case in cases if case.patient}
    prefix = "case-"
    while any(f"{prefix}{k}" in taken for k, tells in enumerate(telling, 1) if tells):
        prefix += "x"
    return [
        f"{prefix}{k}" if tells else case.name for k, (case, tells) in enumerate(zip(cases, telling, strict=True), 1)
    ]


def _is_plain(words: tuple[str, ...], plain: set[str]) -> bool:
    digits = sum(len(word) for word in words if word.isdigit())
    unknown = [word for word in words if not word.isdigit() and word not in plain]
    return digits <= _MOST_DIGITS and all(len(word) == 1 and word.isascii() for word in unknown)


def _contains(name: tuple[str, ...], identifier: str) -> bool:
    """Whether a name holds the identifier or a telling part of it, in any order and without leading zeros."""
    parts = words_of(identifier)
    joined = "".join(name)
    if len("".join(parts)) >= _SHORTEST_ID and "".join(parts) in joined:
        return True
    for part in parts:
        if part.isdigit():
            if len(part.lstrip("0")) >= _SHORTEST_ID and part.lstrip("0") in joined:
                return True
        elif part not in _PLAIN_WORDS and len(part) > 1 and (part in name or (len(part) > 3 and part in joined)):
            return True
    return False
