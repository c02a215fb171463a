"""A generator of instances that is a program. Each instance is a file, written once and kept."""

import hashlib
import re
import shlex
import tempfile
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from doetune.errors import TargetError
from doetune.execution.command import Command
from doetune.execution.executors import Calls, Limits, Wardens
from doetune.runs import Config, Outcome, Proposal, generated_name


@dataclass
class GeneratorCommand:
    """`command` gets the features as its parameters, and writes ``{instance}`` or prints it.

    Its `version` names the subfolder of `folder` that the files go to.
    """

    command: Command
    folder: Path
    suffix: str = ""
    version: str = ""

    def __call__(self, features: Config, seed: int) -> str:
        name = generated_name(features, seed)
        if not re.fullmatch(r"[\w=,.+-]{1,150}", name):
            name = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:20]
        path = self.folder / self.version[:8] / f"{name}{self.suffix}"
        try:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                # A file that a kill cut short must never pass for an instance.
                with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                    self._write(features, seed, draft := Path(scratch, path.name))
                    draft.rename(path)
        except OSError as error:
            raise TargetError(
                f"Cannot write {path}: {error.strerror}. Use another --out."
            ) from None
        return str(path)

    def _write(self, features: Config, seed: int, path: Path) -> None:
        command = self.command
        if "instance" not in command.placeholders:
            printing = ["sh", "-c", 'exec "$@" > "$0"', "{instance}"]
            command = replace(command, words=[*printing, *command.words])
        outcomes: dict[int, Outcome] = {}
        # Under a warden, it outlives doetune no more than a target does.
        with closing(Wardens(Calls(command, [str(path)], "wall_seconds", Limits()), 1)) as warden:
            warden.submit(0, Proposal(features, 0, seed, "screening"))
            while not outcomes:
                outcomes = warden.collect(60)
        if not outcomes[0].ok or not path.is_file() or not path.stat().st_size:
            line = shlex.join(self.command.arguments(features, str(path), seed, ""))
            raise TargetError(
                f"The generator made no instance. {outcomes[0].message}\nCommand: {line}\n"
                f"Folder: {command.folder}\nOutput ends:\n{outcomes[0].output}"
            )
