"""The secret that stays at a site, without which its files say nothing of its patients' IDs."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

from mammo_retina.errors import InputError

KEYS_VARIABLE = "MAMMO_RETINA_KEYS"
_OWN = "site.key"
_KEY_BYTES = 32


def key_folder() -> Path:
    return Path(os.environ.get(KEYS_VARIABLE) or user_config_path("mammo-retina") / "keys")


def own_key() -> bytes:
    """The key for new records. The first call makes it, and only its owner can read it."""
    file = key_folder() / _OWN
    try:
        if not file.exists():
            _create(file)
        return _read(file)
    except OSError as error:
        raise InputError(
            f"{file}, the key that protects patients' IDs, cannot be used ({error.strerror}); "
            f"set {KEYS_VARIABLE} to a private folder that you can write to and will keep"
        ) from error


def held_keys() -> list[bytes]:
    """Every key in the folder, including those copied from other machines. None is made."""
    keys = []
    for file in sorted(key_folder().glob("*.key")):
        with suppress(OSError, InputError):  # Whoever needs this key reports that it is missing.
            keys.append(_read(file))
    return keys


def _create(file: Path) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft:
        draft.write(f"{secrets.token_hex(_KEY_BYTES)}\n")
        draft.flush()
        os.fsync(draft.fileno())
        # Unlike a rename, a link never replaces the key that another process has just made.
        with suppress(FileExistsError):
            os.link(draft.name, file)


def _read(file: Path) -> bytes:
    with suppress(ValueError):
        if len(key := bytes.fromhex(file.read_text(encoding="utf-8-sig"))) == _KEY_BYTES:
            return key
    raise InputError(f"{file} is damaged: restore it, or move it away to have a new key made")
