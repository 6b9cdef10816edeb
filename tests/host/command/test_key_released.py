# SPDX-License-Identifier: GPL-2.0-only
"""Key backups that earlier releases wrote.  tests/guest/test_key_open.py maps them."""

import json

import pytest

from support.command import command
from support.samples import CHEAP_KDF, RELEASED_BACKUPS, cryptsetup, image_for, write

each_backup = pytest.mark.parametrize("file", RELEASED_BACKUPS, ids=lambda file: file.name)


def test_there_are_samples():
    assert len(RELEASED_BACKUPS) >= 2


@each_backup
def test_it_shows_all_that_it_did(file):
    then = json.loads(file.with_suffix(".json").read_text()) | {"file": str(file)}
    now = command("key", "show", file, "--wrap-key-file", file.with_name("wrap.key"), "--json").json
    assert then.items() <= now.items()


@each_backup
def test_it_restores_its_header(tmp_path, file):
    image, secret = image_for(file, tmp_path), write(tmp_path / "secret", "open sesame")
    options = ("--wrap-key-file", file.with_name("wrap.key"), "--save", tmp_path / "saved")
    got = command("key", "restore", file, image, "-d", secret, *options, *CHEAP_KDF, "--json").json
    assert f"LUKS{got['version']} volume {got['uuid']}," in file.read_text(encoding="utf-8")
    assert got["content"] == "swap"
    cryptsetup("open", "--test-passphrase", "--key-file", secret, image)
