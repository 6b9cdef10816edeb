# SPDX-License-Identifier: GPL-2.0-only

import pytest

from support.command import command as run


@pytest.fixture
def command():
    return lambda line: run(*line.split())
