"""The base of every group of settings.

Each package keeps its group in a `settings.py` that imports nothing heavy. The docstring under a
field is its description in the manual.
"""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if not ends[0] < ends[1]:
        raise ValueError("the first number must be below the second")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_rising)]
