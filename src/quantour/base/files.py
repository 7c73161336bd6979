"""Write files so that a failure or a slip of the hand loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, outputs that would replace an input or one another."""
    taken = {Path(path).resolve(): "an input" for path in inputs if path is not None}
    for output in filter(None, outputs):
        path = Path(output).resolve()
        if path.is_dir():
            raise ValueError(f"{output} is a folder; give the name of a file to write.")
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {output}: its folder does not exist. Create it first.")
        for other, role in taken.items():
            if path == other or (path.exists() and other.exists() and path.samefile(other)):
                raise ValueError(f"{output} is also {role}, and writing it would lose that; pick a new name.")
        taken[path] = "another output"


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch file with the same suffix, which replaces `path` only once it is whole."""
    check_outputs([path])
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe cannot be replaced
        yield Path(path)
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)
