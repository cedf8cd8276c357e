"""What was assumed about the input, as sentences for the summary."""

import shlex

_LISTED = 6


class Notes:
    """Collects what the readers assumed. Each sentence is kept once, however many files it is true of."""

    def __init__(self) -> None:
        self._items: dict[str, dict[str, None]] = {}

    def add(self, sentence: str, item: str | None = None) -> None:
        """A {} in the sentence is later replaced by a list of all the items that were added with it."""
        items = self._items.setdefault(sentence, {})
        if item is not None and len(items) <= _LISTED:
            items[item] = None

    def absorb(self, other: "Notes") -> None:
        for sentence, items in other._items.items():
            for item in list(items) or (None,):
                self.add(sentence, item)

    def sentences(self) -> list[str]:
        # Copies, since the reading thread may add while the caller looks.
        return [_fill(sentence, list(items)) for sentence, items in list(self._items.items())]


def _fill(sentence: str, items: list[str]) -> str:
    if not items:
        return sentence
    return sentence.replace("{}", ", ".join(items[:_LISTED]) + " and more" * (len(items) > _LISTED), 1)


def quoted(value: object, width: int = 60) -> str:
    """The user's text, cut short and with control characters spelled out."""
    text = "" if value is None else str(value)
    return repr(text if len(text) <= width else text[:width] + "...")


def typed(value: str) -> str:
    """As it must be typed in a shell."""
    return shlex.quote(value if value.isprintable() else ascii(value))
