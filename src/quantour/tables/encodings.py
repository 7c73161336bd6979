"""Which encoding a file's text is in."""

from quantour.base.checks import OpenChoiceError

_EXPECTED = ["utf-8", "cp1252"]  # in this order; a byte-order mark, as UTF-16 has, comes before both


def unknown_encoding(cause: str) -> OpenChoiceError:
    return OpenChoiceError(
        cause,
        "Save it as CSV UTF-8, or name its code page with --encoding (in Python, ReadOptions(encoding=...)).",
        "encoding",
    )


def encoding_of(raw: bytes) -> str:
    """UTF-8 if the bytes are valid as that, else Windows-1252, unless they start with a byte-order mark."""
    from bs4 import UnicodeDammit

    found = UnicodeDammit(raw, user_encodings=_EXPECTED)
    encoding = found.original_encoding or "utf-8"
    if raw and (found.contains_replacement_characters or not encoding.startswith(("utf", "cp1252"))):
        raise unknown_encoding("It is not text in UTF-8, UTF-16 or Windows-1252.")
    return encoding
