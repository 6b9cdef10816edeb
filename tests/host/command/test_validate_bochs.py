# SPDX-License-Identifier: GPL-2.0-only
# tier: full
"""A whole ACVP session through `validate` on all four paths, which only Bochs has.

Bochs's guest has no Python, so it is given one with just the modules that the verb imports.
"""

import json
import py_compile
import re
import shutil
import subprocess
import sys
from pathlib import Path

from rig import paths
from rig.common import SCRIPTS, TOP
from support.samples import acvp2, nist_lengths, write

PATHS = [f"xts_aesni_{path}" for path in reversed(paths.PATHS)]
LIST_MODULES = """
import sys
from xts_aesni.cli import main
main(["validate", "--driver=none", sys.argv[1]])
for module in list(sys.modules.values()):
    print(getattr(module, "__file__", None) or "")
"""


def add_python(root, prompt):
    listing = [sys.executable, "-S", "-c", LIST_MODULES, prompt]
    loaded = subprocess.check_output(listing, cwd=SCRIPTS, text=True).split()
    binaries = [sys.executable, *(path for path in loaded if path.endswith(".so"))]
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *binaries], text=True))
    for path in {*loaded, *binaries, *libraries, str(SCRIPTS / "xts-aesni")}:
        copy = root / Path(path).relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.endswith(".py"):
            py_compile.compile(path, f"{copy}c", doraise=True)
        else:
            shutil.copy(path, copy)


def test_a_session_on_all_four_paths(tmp_path):
    prompt, results = acvp2(nist_lengths())
    add_python(tmp_path, write(tmp_path / "prompt.json", json.dumps(prompt)))
    write(tmp_path / "results.json", json.dumps(results))
    archive = shutil.make_archive(TOP / "build/validate-bochs", "tar", tmp_path)

    validate = f"{SCRIPTS}/xts-aesni validate /prompt.json --expected /results.json --json"
    script = f"""tar -xf "$0" -C / && modprobe xts_aesni && modprobe algif_skcipher &&
        {sys.executable} -S {validate}"""
    vm = [SCRIPTS / "vm", "--kernel=6.12", "--machine=bochs"]
    output = subprocess.check_output([*vm, "--", "sh", "-c", script, archive], text=True)

    (file,) = json.loads(output[output.index("{") :])["files"]
    passed = {tally["driver"]: tally["passed"] for tally in file["drivers"]}
    assert passed == dict.fromkeys(PATHS, 800)
