"""The file around a model: a header line with its version and checksum, then the body."""

import hashlib
import os
import re
import secrets
from pathlib import Path

FORMAT_VERSION = 3
MAX_BYTES = 2**28  # far above any model that can be trained, and safe to read into memory

_MAGIC = b"skfuzzyrec-model"
_LONGEST_HEADER = 200


def write_body(body: bytes, path: str | os.PathLike[str]) -> None:
    """Write a file. An existing one is replaced whole or not at all."""
    if len(body) > MAX_BYTES:
        raise ValueError(f"The model takes {len(body)} bytes; the format's limit is {MAX_BYTES}.")
    header = b"%s %d %d %s\n" % (_MAGIC, FORMAT_VERSION, len(body), _digest(body))
    path = Path(path).resolve()
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            file.write(header + body)
            file.flush()
            os.fsync(file.fileno())
        if path.is_file():
            draft.chmod(path.stat().st_mode)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def read_body(path: str | os.PathLike[str]) -> tuple[int, bytes]:
    """Return a file's format version and body, once its size and checksum prove it whole."""
    with open(path, "rb") as file:
        header = file.readline(_LONGEST_HEADER)
        version = re.match(_MAGIC + rb" (\d+)\s", header)
        if not version:
            raise ValueError(f"{path} is not a skfuzzyrec model file.")
        if int(version[1]) > FORMAT_VERSION:
            raise ValueError(
                f"{path} has format version {int(version[1])}, newer than the {FORMAT_VERSION} "
                "that this release reads. Upgrade skfuzzyrec."
            )
        fields = re.fullmatch(rb"(\d+) (\w{64})\n", header[version.end() :])
        size = os.fstat(file.fileno()).st_size - len(header)
        if not fields or size < int(fields[1]):
            raise ValueError(f"{path} is truncated.")
        if size > (limit := min(int(fields[1]), MAX_BYTES)):
            raise ValueError(f"{path} is oversized: {size} bytes, where at most {limit} belong.")
        body = file.read(size)
    if _digest(body) != fields[2]:
        raise ValueError(f"{path} is damaged: its checksum is wrong.")
    return int(version[1]), body


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
