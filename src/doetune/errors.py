"""The errors that a user's input or surroundings cause."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class DoetuneError(Exception):
    """The root of every error that the user can put right."""


class SpecError(DoetuneError):
    """A space, a study file, an instance or an argument is wrong."""


class StoreError(DoetuneError):
    """A store is missing, in use, unwritable, or belongs to another set-up."""


class TargetError(DoetuneError):
    """The target cannot be started, or fails whatever its settings."""


class ClusterError(DoetuneError):
    """A cluster cannot be started or reached, or cannot make the runs."""


class DoetuneWarning(UserWarning):
    """Something that the user must know to judge a result, such as rows that were left out."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put the place in front of any error in the user's input."""
    try:
        yield
    except SpecError as error:
        raise SpecError(f"{place}: {error}") from None


def suggest(word: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known word, or else lists them."""
    words = {str(each).casefold(): each for each in known}
    if near := get_close_matches(str(word).casefold(), words, n=1):
        return f"Did you mean {words[near[0]]!r}?"
    listed = ", ".join(map(repr, list(words.values())[:12]))
    return f"Use one of: {listed}{', ...' if len(words) > 12 else '.'}"
