"""Who may reach the dashboard, and many people at once."""

import socket
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
from playwright.sync_api import expect

from tests.browser import Server


def handshake(url, origin):
    """The status with which the server answers a websocket request from a page at `origin`."""
    place = urlsplit(url)
    lines = [
        "GET /ws HTTP/1.1",
        f"Host: {place.netloc}",
        f"Origin: {origin}",
        "Upgrade: websocket",
        "Connection: Upgrade",
    ]
    lines += [
        "Sec-WebSocket-Version: 13",
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
        "Sec-WebSocket-Protocol: bokeh, none",
    ]
    with socket.create_connection((place.hostname, place.port), 10) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        return int(connection.recv(64).split()[1])


def test_only_this_machine_and_only_the_dashboards_own_page_may_connect(served):
    listening = [
        each.laddr.ip
        for each in psutil.Process(served.process.pid).net_connections()
        if each.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"]
    assert handshake(served.url, "http://elsewhere.example") == 403


def test_other_machines_are_not_served_without_logins(qsoviz, finished_study, monkeypatch):
    monkeypatch.delenv("QSOVIZ_DEBUG", raising=False)
    status, printed = qsoviz("serve", finished_study.folder, "--host", "127.0.0.2")
    assert status == 1 and "--logins" in printed


def test_with_logins_the_inspector_is_whoever_logged_in(study, browser, tmp_path):
    (tmp_path / "logins.toml").write_text('Ada = "engine"\nBen = "kite"\n')
    with Server.of(study, "--logins", tmp_path / "logins.toml") as server:
        assert handshake(server.url, server.url.rstrip("/")) != 101
        page = browser.new_context().new_page()
        page.goto(server.url + "?page=outliers")
        for name in ("Ben", "Nobody", "Ada"):
            page.get_by_label("Name").fill(name)
            page.get_by_label("Password").fill("engine")
            page.get_by_role("button", name="Log in").click()
            expect(
                page.get_by_role("alert") if name != "Ada" else page.locator(".bar .who")
            ).to_contain_text("wrong" if name != "Ada" else name)
        expect(page.locator(".bar .who")).to_be_disabled()
        for key in ("3", "Enter"):
            page.keyboard.press(key)
        expect(page.locator(".verdict")).to_contain_text("Saved")
        page.context.close()
    assert [entry.verdict.inspector for entry in study.log.entries()] == ["Ada"]


def test_browsers_tagging_during_a_run_land_every_verdict_once_on_its_object(
    study, open_tab, count
):
    names, expected = list(study.spectra), []
    with Server.of(study) as server:
        tabs = [
            open_tab(f"{server.url}?page=outliers&queue=all&id={names[n]}", f"P{n}")
            for n in range(count(3, 8))
        ]
        slow = tabs[0].context.new_cdp_session(tabs[0].page)
        slow.send(
            "Network.emulateNetworkConditions",
            {"offline": False, "latency": 300, "downloadThroughput": 5e5, "uploadThroughput": 5e4},
        )
        command = [
            sys.executable,
            "-m",
            "qsoviz",
            "run",
            study.folder,
            "--until",
            "basis",
            "--set",
            "selection.training_sn=9",
        ]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as pipeline:
            while pipeline.poll() is None or len(expected) < 3 * len(tabs):
                seen = [tab.subject for tab in tabs]
                for tab in tabs:
                    tab.press("8", "Enter")
                for number, (tab, name) in enumerate(zip(tabs, seen, strict=True)):
                    expect(tab.form).to_contain_text(f"Saved {name}")
                    expected.append((f"P{number}", name))
        assert pipeline.returncode == 0
        for tab in tabs:
            tab.page.goto("about:blank")
    assert sorted(
        (each.verdict.inspector, each.verdict.subject) for each in study.log.entries()
    ) == sorted(expected)
