"""What all figures share. Labels are never read as markup or as mathematics."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from doetune.text import printable

BLUE, GREY, RED, AMBER = "#1f6fb2", "#9aa3ad", "#c2402f", "#e0a030"
# In inches. Labels are still legible where a phone shrinks a whole figure to its width.
WIDTH, PANEL_WIDTH = 5.2, 3.3
MOST_BARS = 20

_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "doetune",
    "pdf.fonttype": 42,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
}


def styled[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    @wraps(draw)
    def drawn(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with rc_context(_STYLE):
            return draw(*args, **kwargs)

    return drawn


def picture(figure: Figure, form: str) -> bytes:
    """The figure as a file of this format, the same at every time."""
    file = io.BytesIO()
    blank = ["Creator", "Date", "Format", "Type"] if form == "svg" else ["CreationDate"]
    with rc_context(_STYLE), warnings.catch_warnings():
        if form == "svg":
            # The viewer draws the text, with whatever fonts it has.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=form, metadata=dict.fromkeys(blank))
    return file.getvalue()


def svg(figure: Figure) -> str:
    text = picture(figure, "svg").decode()
    return text[text.index("<svg") :]


def label(text: object, length: int = 24) -> str:
    words = " ".join(printable(str(text)).split())
    return words if len(words) <= length else f"{words[: length // 2]}…{words[1 - length // 2 :]}"


def new_axes(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height))
    return figure, figure.add_subplot()


@styled
def pareto(sizes: dict[str, float], limit: float, what: str, alpha: float = 0.05) -> Figure:
    """Bars from the largest, with a line at the size that is significant at `alpha`."""
    names = sorted(sizes, key=lambda name: -abs(sizes[name]))[:MOST_BARS]
    lengths = [abs(sizes[name]) for name in names]
    figure, axes = new_axes(WIDTH, 1.0 + 0.26 * len(names))
    axes.barh(range(len(names)), lengths, color=[BLUE if n > limit else GREY for n in lengths])
    axes.set_yticks(range(len(names)), [label(name, 28) for name in names])
    axes.axvline(limit, color=RED, linestyle="--", linewidth=1)
    axes.annotate(
        f" {100 * alpha:g}%", (limit, 1), xycoords=("data", "axes fraction"), color=RED, va="bottom"
    )
    axes.set(xlabel=what)
    axes.invert_yaxis()
    return figure
