"""Recognising a run's patients later, without the run folder being able to confirm one.

A plain hash of a hospital number is undone by trying all numbers, salt or no salt. These are keyed with a secret
that stays in the user's own settings folder, so they mean nothing to whoever else gets the run.
"""

import hmac
import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click

from moseg.io.dicom.identity import patient_key

_SECRET_BYTES = 32


def pseudonyms(patients: Iterable[str], salt: str) -> dict[str, str]:
    """By patient. Empty if there is nowhere to keep the secret."""
    if (secret := _secret()) is None:
        return {}
    return {
        patient: hmac.digest(secret, (salt + patient_key(patient)).encode(), "sha256").hex()[:16]
        for patient in patients
    }


def _secret() -> bytes | None:
    path = Path(click.get_app_dir("moseg"), "patient-key")
    with suppress(OSError):  # it exists already, or cannot
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(secrets.token_hex(_SECRET_BYTES))
    try:
        secret = path.read_bytes()
    except OSError:
        return None
    return secret if len(secret) >= 2 * _SECRET_BYTES else None
