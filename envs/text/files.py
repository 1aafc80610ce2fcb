"""Opening the files that users bring, within a stated size."""

from pathlib import Path

from weightmax.agents.errors import InputError

MIB = 2**20


def read_bytes(path: Path, most_bytes: int) -> bytes:
    try:
        if (size := path.stat().st_size) > most_bytes:
            raise InputError(
                f"{path} holds {-(-size // MIB):,} MiB; the limit is {most_bytes // MIB:,} MiB"
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path, most_bytes: int) -> str:
    """With every kind of line end as a newline."""
    try:
        text = read_bytes(path, most_bytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it again as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
