"""The commands' messages, as a page says them: with its own controls' names, and without the server's folders."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from core.app.web.scratch import scratch_root

_COMMAND_LINE = re.compile(r"(?<![\w-])(--[a-z]|-[op]\b)|\b(mostyle|moseg) (finish|match|train|check)\b")
_SHARED = {
    " or choose another place with -o": "",
    ", or use --device cpu": "",
    "go on with --resume": "try again",
}


def for_the_page(message: str, glossary: Mapping[str, str], folders: Iterable[Path]) -> str:
    """`glossary` replaces phrases, in its order. A sentence that still speaks of the command line is left out."""
    for folder in (scratch_root(), scratch_root().resolve()):
        message = re.sub(re.escape(str(folder)) + r"[/\\]\w+[/\\]?", "", message)
    for folder in sorted((one for one in folders if one != one.parent), key=lambda one: -len(one.parts)):
        message = re.sub(re.escape(str(folder)) + r"[/\\]?", "", message)
    for phrase, own in (_SHARED | dict(glossary)).items():
        message = message.replace(phrase, own)
    lines = (re.split(r"(?<=\.) (?=[A-Z])", line) for line in message.splitlines())
    return "\n".join(" ".join([first, *filter(_is_plain, rest)]) for first, *rest in lines)


def _is_plain(sentence: str) -> bool:
    return not _COMMAND_LINE.search(sentence)
