"""Write files so that a failure or a slip of the hand loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]


def _resolved(path: PathLike) -> Path:
    """Where a path leads. Unlike `Path.resolve`, this leaves a loop of links for the system to refuse."""
    return Path(os.path.realpath(path))


def _scratch_beside(target: Path) -> Path:
    return target.with_name(f".{secrets.token_hex(6)}{target.suffix}")


def _check_writable(output: PathLike) -> None:
    """Try what `replacing` will do. Permissions alone do not show a locked file or a read-only disk."""
    if Path(output).exists() and not Path(output).is_file():
        return
    path = _resolved(output)
    try:
        with suppress(FileNotFoundError):
            path.open("rb+").close()
        (scratch := _scratch_beside(path)).touch()
        scratch.unlink()
    except OSError as error:
        raise OSError(error.errno, f"cannot be written ({error.strerror})", str(output)) from None


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would replace a file in use."""
    taken = {_resolved(path): "an input" for path in inputs if path is not None}
    for output in filter(None, outputs):
        path = _resolved(output)
        if path.is_dir():
            raise ValueError(f"{output} is a folder; give the name of a file to write.")
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {output}: its folder does not exist. Create it first.")
        for other, role in taken.items():
            if path == other or (path.exists() and other.exists() and path.samefile(other)):
                raise ValueError(f"{output} is also {role}, and writing it would lose that; pick a new name.")
            if other.is_dir() and path.is_relative_to(other):
                raise ValueError(f"{output} would become part of the input {other}; write it elsewhere.")
        _check_writable(output)
        taken[path] = "another output"


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch file with the same suffix, which replaces `path` only once it is whole."""
    check_outputs([path])
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe cannot be replaced
        yield Path(path)
        return
    target = _resolved(path)
    scratch = _scratch_beside(target)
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
