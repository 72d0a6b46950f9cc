"""SHA-256 digests, in hexadecimal. Stored files hold them, so the recipes must not change."""

import hashlib
from pathlib import Path


def file_digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def has_digest(file: Path, digest: str) -> bool:
    """Whether a file is there, and unchanged since it had this digest."""
    try:
        return file_digest(file) == digest
    except OSError:
        return False


def digest_of(value: object) -> str:
    """For a value whose `repr` says all about it, such as a tuple of paths, numbers and text."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()
