"""Which cases belong together: those of one patient, and those with one scan."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from moseg.io.dicom.identity import patient_key
from moseg.io.volume import Volume


def digest(scan: Volume) -> str:
    return hashlib.sha256(np.ascontiguousarray(scan.data.T).data).hexdigest()[:24]


def group_cases(digests: Sequence[str], patients: Sequence[str | None]) -> tuple[list[int], list[list[int]]]:
    """A number for each case, shared by those of one patient or one scan; and the sets of cases with one scan."""
    groups = DisjointSet(range(len(digests)))
    by_scan = defaultdict(list)
    by_patient = defaultdict(list)
    for k, (scan, patient) in enumerate(zip(digests, patients, strict=True)):
        by_scan[scan].append(k)
        if patient:
            by_patient[patient_key(patient)].append(k)
    for members in [*by_scan.values(), *by_patient.values()]:
        for k in members:
            groups.merge(members[0], k)
    return [groups[k] for k in range(len(digests))], [members for members in by_scan.values() if len(members) > 1]
