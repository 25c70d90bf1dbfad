"""The words that mark code worth parsing: Dynamo's own, and the names of helpers that use it."""

from __future__ import annotations

import re
from collections.abc import Iterable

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
_COMMENT = re.compile(r"\s*(?:#|>>>)")


class Words:
    """`leads` are qualified names. Calls of these are followed, as are files that name them."""

    def __init__(self, leads: Iterable[str] = ()) -> None:
        self.leads = frozenset(leads)
        self.names = frozenset(lead.rpartition(".")[2] for lead in self.leads)
        self.classes = searched(self.leads)
        plain = [*REGISTRARS, *_DECISIVE, *self.classes]
        self._plain = [_word(name) for name in sorted(plain)] + [(re.compile(_COMPILE), "compile")]
        self._all = self._plain + [_word(name) for name in _OPTIMIZERS]

    def find(self, text: str, file: str) -> bool:
        """Whether some of a file's text, which may have comments in it, has one of the words."""
        for pattern, word in self._all if "dynamo" in file else self._plain:
            for match in pattern.finditer(text) if word in text else ():
                if not _COMMENT.match(text, text.rfind("\n", 0, match.start()) + 1):
                    return True
        return False


def searched(leads: Iterable[str]) -> frozenset[str]:
    """What to look for in other files. A method's name is too common, so its class's stands in."""
    return frozenset(lead.partition(".")[0] for lead in leads)


def _word(name: str) -> tuple[re.Pattern[str], str]:
    # The literal comes first, which lets `re` skip ahead to it.
    return re.compile(rf"{re.escape(name)}(?<!\w{re.escape(name)})\b"), name
