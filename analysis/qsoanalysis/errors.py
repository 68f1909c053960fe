"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something the user gave is wrong. The message is one sentence: where, why, what to do."""
