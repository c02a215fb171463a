"""The files that `doetune init` writes."""

import os
import shlex
from importlib.resources import files
from pathlib import Path

from doetune.errors import SpecError
from doetune.text import printable


def write_starter(path: Path) -> None:
    study = path if path.suffix and not os.path.isdir(path) else path / "study.toml"
    starter = files("doetune.cli") / "starter_files"
    texts = {
        study: (starter / "study.toml").read_text(encoding="utf-8"),
        study.parent / "toy" / "solver.py": (starter / "solver.py").read_text(encoding="utf-8"),
    }
    for size in range(10, 34):
        numbers = (str((size * place**3) % 1009 + 1) for place in range(1, size + 1))
        texts[study.parent / "toy" / "instances" / f"{size}.txt"] = " ".join(numbers) + "\n"
    if os.path.lexists(study):
        raise SpecError(f"{study} exists already. Name another file or folder.")
    try:
        for file, text in texts.items():
            if file.exists() and file.read_bytes() != text.encode():
                raise SpecError(f"{file} exists already. Name another folder.")
        for file, text in texts.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise SpecError(f"Cannot write {file}: {error.strerror}. Name another folder.") from None
    name = shlex.quote(str(study))
    print(
        printable(
            f"Wrote {study}, and a toy solver with instances in {study.parent / 'toy'}. Next:\n"
            f"  doetune check {name}\n  doetune tune {name}"
        )
    )
