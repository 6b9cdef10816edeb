# SPDX-License-Identifier: GPL-2.0-only
"""The arithmetic and parsing behind `compare`."""

from contextlib import nullcontext

import pytest

from xts_aesni.errors import Error
from xts_aesni.kernel import afalg
from xts_aesni.measure import bench, comparison, machine
from xts_aesni.measure.comparison import CipherCase, print_rows, summarise

CASE = CipherCase("kernel", "scattered", 512, 4, 256, "decrypt")
HEADING = """# Tests are approximate using memory only (no storage IO).
# Algorithm |       Key |      Encryption |      Decryption
"""


def test_cryptsetup_output():
    text = HEADING + "    aes-xts        512b      2933.1 MiB/s     12948.7 MiB/s\n"
    assert comparison.parse(text, 512) == pytest.approx([3075.578, 13577.696])


@pytest.mark.parametrize(
    "line",
    [
        "aes-xts 512b N/A N/A",
        "aes-xts 256b 1.0 MiB/s 1.0 MiB/s",
        "aes-xts 512b 0.0 MiB/s 1.0 MiB/s",
    ],
)
def test_cryptsetup_output_without_the_speed(line):
    with pytest.raises(Error, match=line):
        comparison.parse(HEADING + line, 512)


def test_cryptsetup_runs_alternate_and_keep_their_owner(monkeypatch):
    order = []

    def run(driver, key_bits):
        order.append(driver)
        return [key_bits * (3 if driver == "b" else 2), 1]

    monkeypatch.setattr(afalg, "require", lambda: None)
    monkeypatch.setattr(comparison, "_benchmark", run)
    monkeypatch.setattr(comparison, "parse", lambda speeds, _: speeds)
    rows = [summarise(*timed) for timed in comparison.by_cryptsetup(("a", "b"), 3)]
    assert "".join(order) == "abbaab" * 2
    assert [(row["ours_mb_s"], row["ratio"]) for row in rows] == [
        (768, 1.5),
        (1, 1),
        (1536, 1.5),
        (1, 1),
    ]


def test_module_reply():
    reply = "cipher 0 a xts(aes) 992\ncipher 1 b xts(aes) 720\ncpus 2\n"
    reply += "sample 0 10 2000 3000000\nsample 1 20 2000 3000000\nsample 1 20 1000 2000000\n"
    assert bench.parse(reply) == [("a", 992, 2, [200], [3e9]), ("b", 720, 2, [100, 50], [3e9, 2e9])]


def test_kernel_row_has_both_units(monkeypatch):
    class Module:
        def time(self, ciphers, op, rounds, size, shape, in_place, all_cpus):
            assert in_place == (op == "decrypt" and shape != "af_alg")
            ns = {"a": 1e9 / 2048, "b": 5e8 / 2048}
            return [bench.Timing(c.name, 0, 4**all_cpus, [ns[c.name]], []) for c in ciphers]

    monkeypatch.setattr(bench, "loaded", lambda: nullcontext(Module()))
    monkeypatch.setattr(machine, "describe", lambda: {"cpus": 4})
    row = summarise(CASE, dict(comparison.in_kernel(("a", "b"), 1))[CASE])
    assert (row["stock_mb_s"], row["ours_mb_s"]) == (1, 2.1)
    assert (row["stock_mib_s"], row["ours_mib_s"], row["ratio"]) == (1, 2, 2)


def test_drift_cancels_and_outliers_stay_out_of_the_spread():
    stock = [100.0 * n for n in range(1, 21)]
    ours = [speed * 1.25 for speed in stock[:-2]] + [1, 1e6]
    row = summarise(CASE, (stock, ours))
    assert (row["ratio_low"], row["ratio"], row["ratio_high"]) == (1.25, 1.25, 1.25)


def test_table_shows_the_whole_range_of_few_samples(capsys):
    print_rows([summarise(CASE, ([100, 100, 100], [90, 150, 120]))])
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[1] == "The cipher alone, on 4 CPUs at once"
    assert lines[-1] == "512 B, scattered 256 decrypt 100 120 1.20 0.90-1.50"


@pytest.mark.parametrize(
    "model, vendor, clocks, emulated",
    [
        ("QEMU TCG CPU version 2.5+", "", "tsc", True),
        ("Westmere E56xx", "QEMU\n", "tsc hpet", True),
        ("AMD EPYC", "QEMU\n", "kvm-clock tsc", False),
        ("AMD Ryzen", "LENOVO\n", "tsc hpet", False),
    ],
)
def test_emulation_is_labelled(model, vendor, clocks, emulated, tmp_path, monkeypatch):
    files = {"CPUINFO": f"model name\t: {model}\n", "VENDOR": vendor, "CLOCKS": clocks}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        monkeypatch.setattr(machine, name, tmp_path / name)
    assert (machine.describe()["cpu"], machine.describe()["emulated"]) == (model, emulated)
