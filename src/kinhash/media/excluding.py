"""Matching paths against patterns in the manner of .gitignore."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import accumulate

_TOKEN = re.compile(r"(?<![^/])\*\*/|\*+|\[!?+.[^\]]*\]|\\.|.", re.DOTALL)


def is_excluded(path: str, patterns: Iterable[str]) -> bool:
    """Whether `walk` would leave out a relative path. A folder's path ends in a slash."""
    matches = matcher(patterns)
    steps = accumulate(re.findall(r"[^/]+/?", path))
    return matches is not None and any(map(matches, steps))


def matcher(patterns: Iterable[str]) -> Callable[[str], bool] | None:
    """A test of one path that ignores the folders above it, or None if there is no pattern."""
    if isinstance(patterns, str):
        raise TypeError(f"Patterns come in a list; for one, pass [{patterns!r}].")
    rules = [_rule(pattern) for pattern in patterns if pattern][::-1]  # the last to match decides

    def matches(path: str) -> bool:
        for expression, excludes in rules:
            if expression.fullmatch(path):
                return excludes
        return False

    return matches if rules else None


@lru_cache(maxsize=256)
def _rule(pattern: str) -> tuple[re.Pattern[str], bool]:
    glob = pattern.removeprefix("!")
    start = "" if "/" in glob.rstrip("/") else "(?:.*/)?"
    end = "/" if glob.endswith("/") else "/?"
    tokens = _TOKEN.findall(glob.removeprefix("./").strip("/"))
    body = "".join(map(_translate, tokens))
    # The look-behind stops "a/*" from matching the folder "a/" itself.
    return re.compile(f"{start}{body}(?<!/){end}", re.DOTALL), glob == pattern


def _translate(token: str) -> str:
    if token == "**/":
        return "(?:.*/)?"
    if token.startswith("*"):
        return "[^/]*"
    if token == "?" or (token.startswith("[") and len(token) > 1):
        return "(?!/)" + fnmatch.translate(token)[:-2]  # less its anchor
    return re.escape(token[-1])
