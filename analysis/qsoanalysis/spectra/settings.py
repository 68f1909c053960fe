"""Where spectra are downloaded from, and how. Nothing here changes a result."""

from pydantic import Field

from qsoanalysis.section import Section


class DownloadSettings(Section):
    archive: str = ""
    """The SDSS archive's address, or a folder that holds a copy of its tree. If empty, the
    variable QSOVIZ_ARCHIVE, or else https://data.sdss.org/sas."""
    cache: str = ""
    """The folder in which all studies share their downloads. If empty, the variable QSOVIZ_CACHE,
    or else the user's cache folder."""
    connections: int = Field(4, ge=1, le=8)
    """Files fetched at once."""
    retries: int = Field(4, ge=0, le=20)
    """Further tries after a dropped connection, a busy server or a damaged file."""
    pause: float = Field(0.5, ge=0, le=60)
    """Seconds before the first of them. Each later pause is twice as long, up to a minute."""
    timeout: float = Field(30.0, gt=0, le=600)
    """Seconds of silence after which a connection counts as dropped."""
