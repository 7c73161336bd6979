"""Keep a file's content from steering the terminal that shows it."""

import re

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    """Text with its control codes spelled out; tabs and newlines stay."""
    return _CONTROL_CODES.sub(lambda code: repr(code[0])[1:-1], str(text))
