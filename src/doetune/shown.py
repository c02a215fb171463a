"""How every kind of result shows itself. This is the one way from a result up to `report`."""

import os
from pathlib import Path

lazy from doetune.report import presenting


class Shown:
    """A result that prints as its summary, and displays in a notebook."""

    def summary(self) -> str:
        """What was found, as text."""
        return presenting.summary(self)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return presenting.fragment(self)


class Reported(Shown):
    """A result that has a report."""

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the report as one HTML file that needs no network, and return its path."""
        return presenting.write_report(presenting.document(self), Path(path))

    def export(self, folder: str | os.PathLike[str], *formats: str) -> list[Path]:
        """Write the report's figures and tables, a file for each, and return their paths.

        `formats` are any of ``"svg"``, ``"pdf"``, ``"csv"`` and ``"tex"``; by default all.
        """
        return presenting.export(presenting.document(self), Path(folder), formats)
