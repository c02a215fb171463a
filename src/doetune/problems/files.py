"""What the readers of TSPLIB's and QAPLIB's files share."""

from pathlib import Path
from typing import NoReturn

from doetune.errors import SpecError


def refuse(path: Path, why: str) -> NoReturn:
    raise SpecError(f"{path}: {why}")


def numbered_lines(path: Path, max_bytes: int) -> enumerate[str]:
    """A file's lines, numbered from 1."""
    try:
        if path.stat().st_size > max_bytes:
            refuse(path, f"it is larger than {max_bytes // 10**6} MB. Leave it out.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        refuse(path, f"{error.strerror}. Check the path.")
    return enumerate(text.split("\n"), start=1)


def files_in(folder: Path, suffix: str, library: str) -> list[Path]:
    """The files with this suffix in any letter case, by name. Hidden files are left out."""
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() == suffix)
    if not paths:
        raise SpecError(f"There is no {suffix} file in {folder}. Name a folder of {library} files.")
    return paths
