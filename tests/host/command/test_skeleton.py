# SPDX-License-Identifier: GPL-2.0-only
"""What every verb shares: help, exit codes, output, signals."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from support.samples import backup
from xts_aesni import cli, output, signals, system, version
from xts_aesni.errors import Error, Exit
from xts_aesni.kernel import journal
from xts_aesni.verbs import compare

SCRIPTS = Path(__file__).resolve().parents[3] / "scripts"
FULL = "cannot write to standard output: No space left on device"
VERBS = sorted(path.stem for path in (SCRIPTS / "xts_aesni/verbs").glob("[a-z]*.py"))


@pytest.fixture(autouse=True)
def own_signals(monkeypatch):
    monkeypatch.setattr(journal, "recover", lambda: None)
    before = {number: signal.getsignal(number) for number in signals.STOPS}
    for number in before:
        signal.signal(number, signal.SIG_DFL)
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def test_help_works_through_a_link_with_no_library_installed(tmp_path):
    (tmp_path / "link").symlink_to(SCRIPTS / "xts-aesni")
    # -S leaves Debian's packages off the path, so a verb that imports one eagerly fails.
    text = subprocess.check_output([sys.executable, "-S", tmp_path / "link", "--help"], text=True)
    assert all(f"\n    {verb} " in text for verb in VERBS)


@pytest.mark.parametrize("verb", VERBS)
def test_each_verb_has_help(verb, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([verb, "--help"])
    assert f"usage: xts-aesni {verb}" in capsys.readouterr().out


@pytest.mark.parametrize(
    "argv",
    [["nonsense"], ["compare", "--js"], ["compare", "--rounds=0"], ["compare", "--rounds=x"]],
)
def test_bad_usage_is_one_line(argv, capsys):
    assert cli.main(argv) == Exit.ERROR
    out, err = capsys.readouterr()
    assert out == "" and err.count("\n") == 1 and "--help" in err


@pytest.mark.parametrize(
    "problem, code, said",
    [
        (Error("odd\nname: mend it", Exit.UNKNOWN), 3, "odd\\nname: mend it"),
        (KeyboardInterrupt(), 130, "interrupted"),
        (FileNotFoundError(2, "No such file", "/x"), 2, "/x: No such file"),
        (ModuleNotFoundError(name="rich.table"), 2, "python3-rich"),
        (MemoryError(), 2, "out of memory"),
        (OSError(5, "Input/output error"), 2, "failed (Input/output error): see `dmesg`"),
        (PermissionError(13, "Permission denied"), 2, "Permission denied: "),
        (ValueError("a key"), 2, "internal error (ValueError in test_skeleton.py, line "),
    ],
)
def test_failure_never_passes_for_a_finding(problem, code, said, monkeypatch, capsys):
    def run(args):
        raise problem

    monkeypatch.setattr(compare, "run", run)
    assert cli.main(["compare"]) == code
    err = capsys.readouterr().err
    assert said in err and err.count("\n") == 1 and "Errno" not in err and "a key" not in err


@pytest.mark.parametrize("words", ["status", "key show file"])
def test_an_unknown_option_points_to_the_verbs_own_help(words, capsys):
    assert cli.main([*words.split(), "--bogus"]) == Exit.ERROR
    verb = words.removesuffix(" file")
    assert f"--bogus: see `xts-aesni {verb} --help`" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("--help >/dev/full", 2, FULL),
        ("key show b.xml >/dev/full", 2, FULL),
        ("key show b.xml >&- <&-", 0, ""),
        ("key show absent 2>/dev/full", 2, ""),
        ("key show absent 2>&-", 2, ""),
    ],
)
def test_streams_that_are_full_or_closed(line, code, said, tmp_path):
    (tmp_path / "b.xml").write_text(backup())
    script = f"{sys.executable} {SCRIPTS}/xts-aesni {line}"
    done = subprocess.run(script, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (code, "")
    assert done.stderr == (said and f"xts-aesni: {said}\n")


def test_a_reader_that_leaves_a_table_unread_is_no_finding(monkeypatch, capsys):
    reader, writer = os.pipe()
    os.close(reader)
    monkeypatch.setattr(compare, "run", lambda _: output.print_table(["name"], [["row"]]))
    with open(writer, "w") as pipe, redirect_stdout(pipe):
        assert cli.main(["compare"]) == Exit.ERROR
    assert capsys.readouterr().err == ""


def test_versions(monkeypatch, tmp_path, capsys):
    assert f'XTS_AESNI_VERSION\t"{version.COMMAND}"' in (SCRIPTS.parent / "xts_aesni.c").read_text()
    monkeypatch.setattr(version, "MODULE", tmp_path)
    with pytest.raises(SystemExit, match="0"):
        cli.main(["--version"])
    assert capsys.readouterr().out.startswith(f"xts-aesni {version.COMMAND} (module not loaded, ")

    (tmp_path / "version").write_text("0.9\n")
    output.print_json({"field": 1})
    versions = {"command": version.COMMAND, "module": "0.9", "kernel": os.uname().release}
    assert json.loads(capsys.readouterr().out) == {"field": 1, "versions": versions}


@pytest.mark.parametrize("number", signals.STOPS)
def test_signal_waits_for_cleanup_and_only_the_first_counts(number):
    signals.install()
    done = []
    with pytest.raises(KeyboardInterrupt), signals.uninterrupted():
        with signals.uninterrupted():
            os.kill(os.getpid(), number)
        done.append("cleanup")
    os.kill(os.getpid(), number)
    assert done == ["cleanup"]


def test_signal_waits_even_if_another_thread_takes_it():
    def take():
        signal.pthread_sigmask(signal.SIG_UNBLOCK, signals.STOPS)
        signal.raise_signal(signal.SIGTERM)

    signals.install()
    done = []
    with pytest.raises(KeyboardInterrupt), signals.uninterrupted():
        with signals.uninterrupted(), ThreadPoolExecutor() as thread:
            thread.submit(take).result()
        done.append("cleanup")
    assert done == ["cleanup"]


def test_signal_otherwise_stops_at_once():
    signals.install()
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGTERM)


def test_nohup_is_respected():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signals.install()
    assert signal.getsignal(signal.SIGHUP) is signal.SIG_IGN


def test_cells_stay_text_and_whole(capsys):
    output.print_table(["name"], [["[red]a[/red] :smile: \x1b[2J " + "x" * 200]])
    assert "[red]a[/red] :smile: \\x1b[2J " + "x" * 200 in capsys.readouterr().out


def test_progress_without_a_terminal_is_plain_lines(monkeypatch, capsys):
    clock = iter([0, 1, 20])
    monkeypatch.setattr(output.time, "monotonic", lambda: next(clock))
    assert [*output.track("work", "abc", 10)] == [*"abc"]
    assert capsys.readouterr() == ("", "xts-aesni: work: 20%, about 80 s left\n")


def test_progress_on_a_terminal_keeps_off_standard_output(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert [*output.track("[/work]", "ab")] == [*"ab"]
    out, err = capsys.readouterr()
    assert out == "" and "[/work]" in err and "100%" in err


def test_programs_fail_in_one_line():
    with pytest.raises(Error, match="^sh failed: one two$"):
        system.run("sh", "-c", "echo one >&2; echo two >&2; false")
    with pytest.raises(Error, match="install the package no-such-program"):
        system.run("no-such-program")
