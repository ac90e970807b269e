"""Tell by its name whether a file states terms of use. A software key or a person's licence must stay private."""

import re
from pathlib import PurePosixPath

# The REUSE specification keeps one file for each licence in this folder.
LICENCE_FOLDER = re.compile(r"licen[cs]es", re.IGNORECASE)
_DOCUMENT = re.compile(r"\.(txt|md|rst|html?|pdf|cff|bib)$", re.IGNORECASE)
_TERMS = re.compile(r"(un)?licen[cs]es?|copying|copyright|notices?|citations?|terms|eula", re.IGNORECASE)
_PRIVATE = re.compile(r"key|token|secret|serial|server|driv(er|ing)|plate", re.IGNORECASE)
_QUALIFIER = re.compile(
    r"data(sets?)?|code|models?|weights|assets|images|videos|docs|third|party|thirdparty|of|use|and|en|zh|cn"
    r"|mit|apache|cc0?|by|nc|nd|sa|bsd|clause|[al]?gpl|mpl|odbl|odc|cdla|permissive|sharing|v?\d+",
    re.IGNORECASE,
)
_OTHER_SUFFIX = re.compile(r"\.[a-z][a-z\d]*$")


def is_licence(name: str) -> bool:
    """`LICENSE-lab.txt` is one by its capitals, and `license-mit.txt` by its words. `mosek_license.txt` is none."""
    path = PurePosixPath(name)
    stem = _DOCUMENT.sub("", path.name)
    words = re.split(r"[-_. ]+", stem)
    if _PRIVATE.search(stem) or (_OTHER_SUFFIX.search(stem) and not _QUALIFIER.fullmatch(words[-1])):
        return False
    terms = list(filter(_TERMS.fullmatch, words))
    if LICENCE_FOLDER.fullmatch(path.parent.name) or any(word.isupper() for word in terms):
        return True
    others = [word for word in words if word not in terms and not _QUALIFIER.fullmatch(word)]
    return bool(terms) and all(words[0] in terms and word[:1].isupper() for word in others)
