"""The words that mark code worth parsing: Dynamo's own, and the names of helpers that use it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fxlint.syntax.outline import Piece
    from fxlint.syntax.source import Source

# A file with one of these may say what a backend's name means, for the whole project.
REGISTRARS = ("register_backend", "register_debug_backend", "register_experimental_backend")
_DECISIVE = ("set_default_backend", "force_backend", "inline_inbuilt_nn_modules")
# And one with these may configure Dynamo for other files.
SETTINGS = (*_DECISIVE, "automatic_dynamic_shapes", "assume_static_by", "install_free_tensors")
# A file that holds none of these, nor a helper's name, cannot matter.
SEEDS = frozenset({"compile", "_dynamo", *REGISTRARS, *SETTINGS})
_OPTIMIZERS = ("optimize", "optimize_assert", "explain")
# `re.compile` is common, and so is prose such as "torch.compile support".
_COMPILE = (
    r"compile(?<!\wcompile)(?<!\bre\.compile)(?<!\bregex\.compile)\b"
    r"(?![`'\"/-]|\.\s|[ ]+(?!(?:as|if|else|for)\b)\w)"
)
_QUOTED = re.compile(r"inline_inbuilt_nn_modules['\"]")
_COMMENT = re.compile(r"\s*(?:#|>>>)")


class Words:
    """`leads` are qualified names. Calls of these are followed, as are files that name them."""

    def __init__(self, leads: Iterable[str] = ()) -> None:
        self.leads = frozenset(leads)
        self.names = frozenset(lead.rpartition(".")[2] for lead in self.leads)
        self.heads = searched(self.leads)
        self._held: dict[Source, list[tuple[str, re.Pattern[str]]]] = {}
        self._marked: dict[Piece, bool] = {}

    def find(self, text: str, source: Source) -> bool:
        """Whether some of a file's text, which may have comments in it, has one of the words."""
        return any(
            not _COMMENT.match(text, text.rfind("\n", 0, match.start()) + 1)
            for word, pattern in self._patterns(source)
            if word in text
            for match in pattern.finditer(text)
        )

    def marks(self, piece: Piece) -> bool:
        """Whether a piece's code has one of the words, or a string names the one setting."""
        if piece not in self._marked:
            named = _QUOTED.search(piece.source.text, piece.start, piece.end)
            self._marked[piece] = bool(named) or self.find(piece.code, piece.source)
        return self._marked[piece]

    def _patterns(self, source: Source) -> list[tuple[str, re.Pattern[str]]]:
        if source not in self._held:
            words = ["compile", *REGISTRARS, *_DECISIVE, *self.heads]
            words += _OPTIMIZERS if "dynamo" in source.text else ()
            self._held[source] = [(word, _pattern(word)) for word in words if word in source.text]
        return self._held[source]


def searched(leads: Iterable[str]) -> frozenset[str]:
    """What to look for in other files. A method's name is too common, so its class's stands in."""
    return frozenset(lead.partition(".")[0] for lead in leads)


@cache
def _pattern(word: str) -> re.Pattern[str]:
    # The literal comes first, which lets `re` skip ahead to it.
    plain = rf"{re.escape(word)}(?<!\w{re.escape(word)})\b"
    return re.compile(_COMPILE if word == "compile" else plain)
