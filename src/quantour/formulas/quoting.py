"""Give awkward column names a spelling that both formulaic and Python accept, and read it back."""

import keyword
import re
import unicodedata

_ALIAS = re.compile(r"\b_column_((?:[0-9a-f]{2})*)_\b")
_PIECE = re.compile(
    r"""`(?P<quoted>[^`]*)`
    | \bQ\((?P<mark>['"])(?P<ticked>[^'"]*`[^'"]*)(?P=mark)\)  # a name that holds a backtick
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'
    | (?<![\w.])(?P<word>\w+)(?![\w.])""",
    re.VERBOSE,
)
# The keywords that an expression can use. Any other, such as class or yield, must be a column.
_GRAMMAR = {"and", "or", "not", "if", "else", "in", "is", "for", "lambda", "None", "True", "False"}


def _is_plain(name: str) -> bool:
    """Whether Python reads a name as itself. It would turn nº into no."""
    return name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)


def alias(name: str) -> str:
    """A Python identifier that stands for this name and no other."""
    if _is_plain(name) and not _ALIAS.fullmatch(name):
        return name
    return f"_column_{name.encode(errors='surrogatepass').hex()}_"


def name_of(identifier: str) -> str:
    """The name that `alias` was given."""
    found = _ALIAS.fullmatch(identifier)
    return bytes.fromhex(found[1]).decode(errors="surrogatepass") if found else identifier


def with_aliases(formula: str) -> str:
    """A formula with its awkward names replaced. Text inside quotes stays as it is."""

    def replace(piece: re.Match[str]) -> str:
        if (name := piece["ticked"] or piece["quoted"]) is not None:
            return f" {alias(name)} "
        word = piece["word"]
        return alias(word) if word and word[0].isalpha() and word not in _GRAMMAR else piece[0]

    return _PIECE.sub(replace, formula)


def with_backticks(text: str) -> str:
    """Text with each alias as a user would type it."""
    return _ALIAS.sub(lambda found: f"`{name_of(found[0])}`", text)
