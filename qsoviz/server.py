"""Serve a study's dashboard: to this machine only, or to others who log in."""

import errno
import secrets
import tomllib
import webbrowser
from pathlib import Path
from typing import Any

import msgspec
import panel as pn

from qsoanalysis.errors import InputError
from qsoviz.dashboard.entrance import dashboard, workspace_of

DEFAULT_PORT = 5006
LOOPBACK = "127.0.0.1"


def serve(
    study: Path, port: int | None, *, browser: bool, logins: Path | None = None, host: str = ""
) -> None:
    """Run until interrupted. With no `port`, the usual one is used, or any if that is taken."""
    if host and not logins:
        raise InputError(
            "Serving to other machines needs --logins, so that every verdict has a name."
        )
    options: dict[str, Any] = {
        "address": host or LOOPBACK,
        "title": "QSOViz",
        "show": False,
        "start": False,
        "verbose": False,
    }
    if logins:
        options |= {"basic_auth": _read_logins(logins), "cookie_secret": secrets.token_urlsafe(32)}
        options["login_template"] = str(Path(__file__).parent / "templates" / "login.html")
    if host:
        port = port or DEFAULT_PORT
        options["websocket_origin"] = [f"{host}:{port}"]
    folder = study.resolve()
    try:
        server = pn.serve(lambda: dashboard(folder), port=port or DEFAULT_PORT, **options)
    except OSError as error:
        if port or error.errno != errno.EADDRINUSE:
            raise InputError(
                f"{options['address']}, port {port}, can't be used: {error.strerror}."
            ) from None
        server = pn.serve(lambda: dashboard(folder), port=0, **options)
    url = f"http://{options['address']}:{server.port}/"
    print(f"The dashboard is at {url} (Ctrl+C stops it).", flush=True)
    workspace_of(folder)
    if browser:
        webbrowser.open(url)
    server.run_until_shutdown()


def _read_logins(path: Path) -> dict[str, str]:
    """Panel checks a name only when it is given a password for each; a lone password admits any."""
    try:
        logins = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), dict[str, str])
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f'{path}: each line must be name = "password" ({error}).') from None
    if not logins or not all(
        name.strip() == name and name and word for name, word in logins.items()
    ):
        raise InputError(f"{path}: it needs at least one name, and a password for each.")
    return logins
