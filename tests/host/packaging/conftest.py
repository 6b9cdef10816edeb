# SPDX-License-Identifier: GPL-2.0-only

import os

import pytest

from support.installed import System


@pytest.fixture
def system(tmp_path):
    if "XTS_AESNI_TOOLBOX" not in os.environ:
        pytest.skip("this mounts over /etc and /var: run it in scripts/toolbox")
    return System(tmp_path)
