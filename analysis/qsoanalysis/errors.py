"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something the user gave is wrong. The message is one sentence: where, why, what to do."""


def sentence(error: Exception) -> str:
    """Any failure as one plain sentence."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'A file'} can't be used: {error.strerror.lower()}."
    cause = " ".join(str(error).split()).rstrip(".")
    return f"QSOViz failed ({type(error).__name__}: {cause}); set QSOVIZ_DEBUG=1 to see where."
