"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """Something the user gave is wrong. The message is one sentence: where, why, what to do."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn a failure to read `path` into an InputError."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file.") from None
    except EOFError:
        raise InputError(f"{path.name}: the file is cut short.") from None
    except Exception as error:  # format libraries raise many types on damaged files
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"{path.name}: it can't be read ({cause.rstrip('. ')}).") from error


def sentence(error: Exception) -> str:
    """Any failure as one plain sentence."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'A file'} can't be used: {error.strerror.lower()}."
    cause = " ".join(str(error).split()).rstrip(".")
    return f"QSOViz failed ({type(error).__name__}: {cause}); set QSOVIZ_DEBUG=1 to see where."
