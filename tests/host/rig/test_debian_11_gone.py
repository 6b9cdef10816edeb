# SPDX-License-Identifier: GPL-2.0-only
# tier: test
"""Debian 11's suites skip when the mirror says that it is gone, and for no other failure."""

import os
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from rig import preparation, results
from rig.common import RIG
from rig.suites import Suite

REASON = "Debian 11 has left the mirror"


@pytest.fixture
def use_mirror(tmp_path, monkeypatch):
    (tmp_path / "apt.conf").write_text(f'Dir::Etc "{tmp_path}";\n')
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda address: (tmp_path / "sources.list").write_text(f"deb {address} trixie main\n")


@pytest.fixture
def server(use_mirror):
    """A mirror that answers for each release with the status in its `statuses`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if status := self.server.statuses[self.path.split("/")[2]]:
                self.send_response(status)
                self.send_header("Content-Length", "1")
                self.end_headers()
                self.wfile.write(b"\n")

    # The toolbox's own network starts with even this down.
    assert os.environ.get("XTS_AESNI_TOOLBOX")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        use_mirror(f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def is_gone():
    done = subprocess.run([RIG / "debian-11-gone"], stdout=subprocess.PIPE, text=True)
    assert (done.returncode, done.stdout) in [(0, f"{REASON}\n"), (1, "")]
    return not done.returncode


@pytest.mark.parametrize(
    "bullseye, trixie, gone",
    [
        (404, 200, True),
        (410, 200, True),
        (200, 200, False),
        (403, 200, False),
        (503, 200, False),
        (None, 200, False),  # it hangs up
        (404, 404, False),
        (404, 503, False),
    ],
)
def test_only_a_working_mirror_can_say_so(server, bullseye, trixie, gone):
    server.statuses = {"bullseye": bullseye, "trixie": trixie}
    assert is_gone() == gone


def test_a_mirror_in_a_folder(tmp_path, use_mirror):
    use_mirror(f"file:{tmp_path}")
    for release, gone in ("bookworm", False), ("trixie", True), ("bullseye", False):
        (tmp_path / "dists" / release).mkdir(parents=True)
        (tmp_path / "dists" / release / "InRelease").write_text("\n")
        assert is_gone() == gone


def test_its_suites_skip_and_any_other_failure_ends_the_run(server, tmp_path, monkeypatch):
    (tmp_path / "toolbox").write_text("#!/bin/bash\n[[ $1 != *bullseye* ]]\n")
    (tmp_path / "toolbox").chmod(0o755)
    monkeypatch.setattr(preparation, "SCRIPTS", tmp_path)
    old = Suite("old", "test", "false", "pytest", 1, ["vm", "bullseye/linux"])
    new = Suite("new", "test", "false", "pytest", 1, ["vm"])

    server.statuses = {"bullseye": 404, "trixie": 200}
    skipping, other = preparation.prepare([old, new])
    printed = subprocess.check_output(skipping.command, shell=True, text=True)
    tally = results.count(skipping.format, printed, 0)
    assert not tally.fail_skips(skipping.skips) and str(tally) == "0 passed, 0 failed, 1 skipped"
    assert REASON in printed and other == new

    server.statuses["bullseye"] = 503
    with pytest.raises(subprocess.CalledProcessError):
        preparation.prepare([old, new])
