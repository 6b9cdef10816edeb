# SPDX-License-Identifier: GPL-2.0-only
"""The in-kernel benchmark module.  Nothing here depends on how long anything takes."""

import errno
import os

import pytest

from support.guest import sh
from xts_aesni.errors import Error, Exit
from xts_aesni.kernel import drivers
from xts_aesni.measure import bench
from xts_aesni.measure.bench import Cipher


@pytest.fixture(scope="module")
def module():
    sh("modprobe xts_aesni_faulty")
    with bench.loaded() as opened:
        yield opened
    sh("rmmod xts_aesni_faulty")


def ask(line):
    with open(bench.DEVICE, "r+b", buffering=0) as device:
        try:
            device.write(line.encode())
        except OSError as error:
            return error.errno, device.read().decode()
        return 0, device.read().decode()


@pytest.mark.parametrize(
    "shape, size, in_place",
    [
        ("consecutive", 512, True),
        ("scattered", 4096, False),
        ("af_alg", 65536, False),
        ("af_alg", 5001, True),
    ],
)
def test_every_xts_driver_agrees(module, shape, size, in_place):
    names = [driver.name for driver in drivers.registered()]
    ciphers = [Cipher(name, 512) for name in names]
    timings = module.time(ciphers, "decrypt", 2, size, shape, in_place, all_cpus=True)
    assert [timing.driver for timing in timings] == names
    assert all((len(t.ns), t.cpus) == (2, os.cpu_count()) for t in timings)


@pytest.mark.parametrize("op", ["encrypt", "decrypt", "setkey"])
def test_modes_and_aeads_share_a_job(module, op):
    ciphers = [
        Cipher("cbc(aes)", 128),
        Cipher("gcm(aes)", 256, True),
        Cipher("ccm(aes)", 128, True),
    ]
    cbc, gcm, ccm = module.time(ciphers, op, 1, size=64)
    assert "cbc" in cbc.driver and "gcm" in gcm.driver and "ccm" in ccm.driver
    assert len(cbc.ns) == len(gcm.ns) == len(ccm.ns) == 1


def test_context_size_sees_through_the_simd_wrapper(module):
    (stock,) = module.time([Cipher("xts-aes-aesni", 512)], "encrypt", 0)
    assert stock.context_bytes >= 2 * 15 * 16  # two schedules of round keys


# tier: test 6.1
def test_ciphers_take_turns(module):
    _, reply = ask("skcipher=16:toy-right skcipher=16:ecb(aes) rounds=3 usecs=1\n")
    order = [line.split()[1] for line in reply.splitlines() if line.startswith("sample")]
    assert order == ["0", "1", "1", "0", "0", "1"]


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(
    "name, complaint",
    [
        ("toy-different", "toy-right and toy-different disagree"),
        ("toy-one-way", "toy-one-way does not decrypt what it encrypted"),
        ("toy-idle", "toy-idle leaves the data unencrypted"),
    ],
)
def test_wrong_output_is_not_timed(module, name, complaint, in_place):
    with pytest.raises(Error, match=complaint) as caught:
        module.time([Cipher("toy-right", 128), Cipher(name, 128)], "encrypt", 1, in_place=in_place)
    assert caught.value.code == Exit.FINDING


@pytest.mark.parametrize(
    "line, reason",
    [
        ("\n", "names no cipher"),
        ("skcipher=toy-right", "skcipher"),
        ("skcipher=65:toy-right", "skcipher"),
        ("skcipher=16:" + "x" * 128, "skcipher"),
        ("skcipher=16:toy-right " * 17, "skcipher"),
        ("size=15", "size"),
        ("size=65537", "size"),
        ("rounds=1001", "rounds"),
        ("usecs=0", "usecs"),
        ("op=sign", "op"),
        ("shape", "shape"),
        ("colour=red", "colour"),
        ("skcipher=16:toy-right op=setkey all_cpus=1", "one CPU at a time"),
        ("aead=16:gcm(aes) in_place=1", "in place"),
        ("skcipher=17:ecb(aes)", "refuses a 17-byte key"),
        ("skcipher=16:cbc(aes) size=17", "fails on 17 bytes"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_job_is_refused_with_its_reason(module, line, reason):
    code, reply = ask(line)
    assert code == errno.EINVAL
    assert reply.splitlines()[-1].startswith("error ") and reason in reply.splitlines()[-1]


def test_missing_cipher(module):
    assert not module.has(Cipher("no-such-cipher", 128))


def test_only_root_may_open_it(module):
    assert bench.DEVICE.stat().st_mode & 0o777 == 0o600
