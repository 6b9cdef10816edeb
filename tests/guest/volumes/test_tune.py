# SPDX-License-Identifier: GPL-2.0-only
"""`tune` on real volumes.  Nothing here depends on a speed: where one matters, it is made up."""

import json
import os
import re
from pathlib import Path

import pytest

from support.command import exit_code
from support.guest import forbidden, is_loaded, sh, wait_until
from support.lab import (
    HEADER,
    KEY,
    QUICK,
    SMALL,
    Disk,
    die,
    digest,
    fill,
    ours,
    read,
    spawn,
    state,
    stock,
    table,
    users,
    writing,
)
from xts_aesni import system, volumes
from xts_aesni.errors import Error, Unavailable
from xts_aesni.kernel import journal, mapper
from xts_aesni.luks import crypttab, header
from xts_aesni.measure import bench, fio, machine
from xts_aesni.tune import change, note, trial
from xts_aesni.volumes import move

pytestmark = pytest.mark.usefixtures("own_files")

READ, WRITE = "no_read_workqueue", "no_write_workqueue"
SUBMIT = "submit_from_crypt_cpus"
BOTH = f"--flags {READ},{WRITE}"
BRIEF = "-d key --rounds 2 --runtime 10"
LVM = "--config 'activation{udev_sync=0 udev_rules=0} devices{obtain_device_list_from_udev=0}'"


@pytest.fixture
def gains(monkeypatch):
    """In place of measuring: a factor for each driver or flag."""
    factors = {}

    def run(volume, readable, *effort):
        samples = {}
        for setup in readable:
            for direction in ("read", "write"):
                acting, speed = setup.acting_on(direction), 100
                for word in (acting.driver, *acting.flags):
                    speed *= factors.get(word, 1)
                samples[trial.Cell(acting, direction, "all")] = [trial.Sample(speed, 1, 1)] * 4
        return samples

    real = machine.describe()
    monkeypatch.setattr(machine, "describe", lambda: {**real, "emulated": False})
    monkeypatch.setattr(trial, "run", run)
    return factors


def flags(name):
    return set(table(name).split()[9:]) - {"sector_size:4096"}


def metadata(name):
    found = json.loads(sh(f"cryptsetup luksDump --dump-json-metadata {name}.img"))
    found["config"].setdefault("flags", [])
    return found


def reopen(name, as_name=None):
    sh(f"cryptsetup close {name} && cryptsetup open -d key {name}.img {as_name or name}")


def test_measuring_an_open_volume_writes_nothing_and_changes_nothing(lab, command):
    disk = Disk(lab, mebibytes=4)
    sh(f"cryptsetup luksFormat -q {QUICK} {SMALL} -d key {disk.node}")
    sh(f"cryptsetup open -d key --allow-discards {disk.node} v")
    lab.callback(sh, "cryptsetup close v")
    counters = Path("/sys/block", Path(disk.loop).name, "stat")
    before = table("v"), digest("disk.img"), counters.read_text().split()

    with open("/dev/mapper/v", "rb"):
        result = command(f"tune v {BRIEF} --json")
    after = counters.read_text().split()
    assert (table("v"), digest("disk.img")) == before[:2]
    assert (after[4], after[11]) == (before[2][4], before[2][11])  # writes and discards
    assert int(after[0]) > int(before[2][0]) + 50
    assert not note.NOTES.exists()

    volume = result.volume("v")
    assert result.code == {"change": 1, "nothing_helps": 0, "could_not_tell": 3}[volume["verdict"]]
    if result.json["machine"]["emulated"]:
        assert volume["verdict"] == "could_not_tell"
    seen = {(row["disk"], row["driver"], *row["flags"]) for row in volume["figures"]}
    for driver in (stock(), ours()):
        for disk, flag in (("volume", READ), ("null", WRITE)):
            assert {(disk, driver), (disk, driver, flag), (disk, driver, "same_cpu_crypt")} <= seen
    assert all(row["mb_s"] > 0 and row["latency_us"] > 0 for row in volume["figures"])


# tier: test 6.1
def test_apply_keeps_the_rest_and_lasts_and_undo_is_exact(lab, command, gains):
    lab.luks("v", flags="--allow-discards --persistent", driver=stock())
    token = {"type": "somebody", "keyslots": ["0"], "secret": "kept"}
    sh("cryptsetup token import v.img", json.dumps(token))
    with lab.on(stock()):
        sh("cryptsetup refresh -d key --perf-submit_from_crypt_cpus --perf-same_cpu_crypt v")
    data, before = fill("v"), (table("v"), metadata("v"))
    gains.update({ours(): 1.5, READ: 1.2, WRITE: 1.2, "same_cpu_crypt": 0.5})

    image = digest("v.img")
    result = command("tune v -d key --disk flash")
    assert result.code == 1 and f"Recommended: move to {ours()}, set {READ}" in result.out
    result = command("tune v -d key --disk flash --apply --dry-run")
    assert "Would apply" in result.out
    assert (table("v"), digest("v.img"), note.NOTES.exists()) == (before[0], image, False)

    result = command("tune v -d key --disk flash --apply --json")
    assert (result.code, result.volume("v")["result"], users()) == (0, "applied", 1)
    assert "gain" in {effect["finding"] for effect in result.volume("v")["measured_again"]}
    assert {READ, WRITE, "allow_discards"} <= flags("v")
    now = metadata("v")
    assert now["config"]["flags"] == ["allow-discards", "no-read-workqueue", "no-write-workqueue"]
    now["config"]["flags"] = ["allow-discards"]
    assert now == before[1] and now["tokens"] == {"0": token}
    assert "Nothing helps." in command("tune v -d key --disk flash --apply").out

    assert command("tune v -d key --apply --flags none").code == 0
    assert "Would undo" in command("tune v -d key --undo --dry-run").out
    assert command("tune v -d key --undo").code == 0
    assert (table("v"), metadata("v"), users(), read("v")) == (*before, 0, data)
    assert "Nothing to undo." in command("tune v --undo").out


def test_the_flags_come_back_on_opening_and_undo_finds_a_renamed_volume(lab, command, gains):
    lab.luks("v")
    assert command(f"tune v -d key --apply {BOTH}").code == 0
    reopen("v", "w")
    assert flags("w") == {READ, WRITE}
    sh("cryptsetup refresh -d key --allow-discards --persistent --perf-no_read_workqueue w")
    assert command("tune w -d key --undo").code == 0
    assert flags("w") == {"allow_discards"}
    sh("cryptsetup close w && cryptsetup open -d key v.img v")
    assert flags("v") == {"allow_discards"}


def test_under_a_busy_file_system_on_lvm(lab, command, tmp_path):
    lab.luks("v", flags="--allow-discards", driver=stock(), mebibytes=8)
    sh(f"vgcreate {LVM} -s 1m vg /dev/mapper/v")
    lab.callback(sh, f"vgchange {LVM} -an vg")
    sh(f"lvcreate {LVM} -n lv -l 100%FREE vg")
    lab.mount("vg-lv")
    before = table("v")
    with writing("vg-lv/file", 64):
        result = command(f"tune {tmp_path}/vg-lv {BRIEF} --apply --driver ours {BOTH}")
        assert result.code == 0 and "Measured again" in result.out
        assert "a disk that costs nothing" in result.out
        assert (flags("v"), users()) == ({"allow_discards", READ, WRITE}, 1)
        assert command("tune vg/lv -d key --undo").code == 0
    assert (table("v"), users()) == (before, 0)


@pytest.mark.parametrize(("rotational", "disk"), [("0", "flash"), ("1", "spinning")])
def test_it_knows_a_spinning_disk_through_other_layers(lab, command, gains, rotational, disk):
    loop = lab.loop("disk")
    Path("/sys/block", Path(loop).name, "queue/rotational").write_text(rotational)
    lab.mapped("between", f"0 4096 linear {loop} 0")
    lab.mapped("v", f"0 4096 crypt aes-xts-plain64 {os.urandom(64).hex()} 0 /dev/mapper/between 0")
    gains.update({READ: 1.5, WRITE: 3})
    result = command("tune --all --apply --json").volume("v")
    assert (result["disk"], flags("v")) == (disk, {READ, WRITE} if disk == "flash" else {READ})
    assert set(result["until_closed"]) == flags("v")


@pytest.mark.parametrize(
    ("options", "line", "wanted"),
    [
        ("--type luks1", "v /dev/x", "v /dev/x none no-read-workqueue"),
        (
            "--type luks1",
            "v\t/dev/a\\040b /key luks,same-cpu-crypt,discard\r",
            "v /dev/a\\040b /key luks,discard,no-read-workqueue",
        ),
        ("", "v /dev/x - discard,no-write-workqueue", "v /dev/x - discard"),
        ("", "v /dev/x none luks", None),
    ],
)
def test_it_prints_the_crypttab_line(lab, command, gains, options, line, wanted):
    lab.format("v", options or SMALL, 4)
    lab.open("v")
    crypttab.PATH.write_text(f"# title\nother /dev/y none luks\n{line}\n")
    before = crypttab.PATH.read_bytes(), digest("v.img")
    result = command(f"tune v -d key --apply --flags {READ} --json").volume("v")
    assert (result["crypttab_line"], result["until_closed"], flags("v")) == (wanted, [], {READ})
    assert crypttab.PATH.read_bytes() == before[0]
    assert (digest("v.img") == before[1]) == bool(options)

    crypttab.PATH.write_text(wanted or line)
    back = command("tune v -d key --undo --json").volume("v")["crypttab_line"]
    assert bool(back) == bool(wanted) and "no-read-workqueue" not in (back or "")


def test_a_read_only_volume_keeps_its_header(lab, command, gains):
    lab.luks("v", flags="--readonly --perf-no_read_workqueue")
    before = digest("v.img")
    result = command(f"tune v -d key --apply --flags {READ} --json")
    assert result.volume("v")["until_closed"] == [READ]
    assert digest("v.img") == before


def test_it_says_when_a_header_that_it_may_not_write_will_set_a_flag_again(lab, command, gains):
    lab.luks("v", flags=f"--perf-{READ} --persistent")
    sh("cryptsetup close v && cryptsetup open -d key --readonly v.img v")
    assert f"Its header sets {READ} again" in command("tune v -d key --apply --flags none").out


def test_undo_keeps_its_note_while_the_driver_is_out_of_reach(lab, command, gains):
    lab.plain("v")
    assert command(f"tune v --apply --driver stock --flags {READ}").code == 0
    lab.callback(sh, "modprobe xts_aesni")
    with forbidden("xts_aesni"):
        assert (command("tune v --undo").code, flags("v")) == (1, set())
    assert (command("tune v --undo").code, users(), [*note.NOTES.iterdir()]) == (0, 1, [])


def test_a_change_of_driver_makes_no_flag_last(lab, command, gains):
    lab.luks("v", flags="--perf-no_read_workqueue", driver=stock())
    before = digest("v.img")
    assert command("tune v -d key --apply --driver ours").code == 0
    assert (digest("v.img"), flags("v"), users()) == (before, {READ}, 1)


def test_a_detached_header_gets_the_flags(lab, command, gains):
    lab.image("head")
    lab.format("v", "--header head.img --luks2-keyslots-size 512k")
    lab.open("v", "--header head.img")
    data = digest("v.img")
    assert command(f"tune v -d key --apply {BOTH}").code == 2
    assert not flags("v")
    assert command(f"tune v -d key --header head.img --apply --flags {READ}").code == 0
    assert (metadata("head")["config"]["flags"], digest("v.img")) == (["no-read-workqueue"], data)


def assert_both_copies_are_whole(name):
    """cryptsetup would mend a copy that is damaged or behind."""
    before = digest(f"{name}.img", HEADER)
    sh(f"cryptsetup open --test-passphrase -d key {name}.img")
    assert digest(f"{name}.img", HEADER) == before


@pytest.mark.parametrize("action", [f"--apply --driver ours {BOTH}", "--undo"])
def test_a_kill_at_any_step_can_be_undone(lab, command, gains, monkeypatch, action):
    lab.luks("v", flags="--allow-discards --persistent", driver=stock())
    data, before = fill("v"), (table("v"), metadata("v"))
    steps = [(mapper, "load"), (mapper, "resume"), (os, "waitpid"), (os, "fsync"), (Path, "unlink")]
    steps += [(change, "_store"), (note, "write")]

    def die_at(count):
        def counting(real):
            def step(*args, **more):
                nonlocal count
                if (count := count - 1) == 0:
                    die()
                return real(*args, **more)

            return step

        for owner, name in steps:
            setattr(owner, name, counting(getattr(owner, name)))

    for count in range(1, 200):
        if action == "--undo":
            assert command(f"tune v -d key --apply --driver ours {BOTH}").code == 0
        code = exit_code(spawn(f"tune v -d key {action}", lambda count=count: die_at(count)))
        with header.locked(Path(sh("losetup -nO NAME -j v.img").strip())):
            pass  # whoever was writing it has finished
        assert_both_copies_are_whole("v")
        assert (state("v")[2], read("v")) == ("-", data)
        wait_until(lambda: not (journal.STATE / "lock").read_text())
        wait_until(lambda: users() <= 1 and " crypt " not in sh("dmsetup table | grep -v ^v: || :"))
        assert command("tune v -d key --undo").code == 0
        assert (table("v"), metadata("v"), users(), state("v")) == (*before, 0, "L--w")
        if code == 0:
            break
    assert code == 0 and count > 8


def test_a_header_with_a_flag_from_the_future_is_not_written(lab, command, gains, monkeypatch):
    lab.luks("v")
    before = table("v"), digest("v.img")
    monkeypatch.setattr(header.Header, "metadata", {"config": {"flags": ["not-yet-invented"]}})
    result = command(f"tune v -d key --apply {BOTH}")
    assert result.code == 2 and "not-yet-invented" in result.err
    note.NOTES.mkdir()
    note.write(volumes.read("v"), note.State(None, (), (READ,), ()))
    assert "not-yet-invented" in command("tune v -d key --undo --dry-run").err
    assert (table("v"), digest("v.img")) == before


def test_high_priority_is_set_only_if_cryptsetup_can_still_close_the_volume(lab, command, gains):
    lab.luks("v")
    gains["high_priority"] = 2
    trade = command("tune v -d key --apply --json").volume("v")["trade"]
    able = "--perf-high_priority" in sh("cryptsetup --help")
    assert bool(trade) == (able and not os.uname().release.startswith("6.1."))
    result = command("tune v -d key --apply --flags High-Priority")
    assert result.code == (0 if trade else 2)
    reopen("v")
    assert flags("v") == ({"high_priority"} if trade else set())


def test_a_change_that_fails_leaves_the_header_as_it_was(lab, command, gains, monkeypatch):
    def refuse(*_, **__):
        raise Error("planted")

    lab.luks("v")
    before = table("v"), metadata("v")
    monkeypatch.setattr(move, "move", refuse)
    result = command(f"tune v -d key --apply {BOTH}")
    assert result.code == 2 and "planted" in result.err
    assert (table("v"), metadata("v"), [*note.NOTES.iterdir()]) == (*before, [])


def test_a_change_that_then_measures_worse_is_taken_back(lab, command, gains, monkeypatch):
    def apply(*args, real=change.apply, **more):
        gains[READ] = 0.5
        return real(*args, **more)

    lab.luks("v")
    gains[READ], before = 2, (table("v"), metadata("v"))
    monkeypatch.setattr(change, "apply", apply)
    result = command("tune v -d key --apply")
    assert result.code == 1 and re.search("Measured again.*\n  loses", result.out)
    assert "Taken back" in result.out
    assert (table("v"), metadata("v"), [*note.NOTES.iterdir()]) == (*before, [])

    # The owner's own choice may be meant to cost something.
    assert (command(f"tune v -d key --apply --flags {READ}").code, flags("v")) == (0, {READ})


def test_without_the_benchmark_module_it_measures_reads(lab, command, monkeypatch):
    def missing():
        raise Unavailable("planted")

    lab.luks("v")
    monkeypatch.setattr(bench, "loaded", missing)
    result = command(f"tune v {BRIEF} --flags {READ}")
    assert result.code == 0 and "Writes were not measured" in result.out and "planted" in result.err
    assert not flags("v")


def test_a_disk_that_stalls_midway_is_named(lab, command, monkeypatch):
    def run(*args, real=fio.run):
        disk.stall(reads=True)
        return real(*args)

    disk = Disk(lab)
    disk.volume("v")
    monkeypatch.setattr(fio, "run", run)
    result = command(f"tune v {BRIEF} --flags {READ} --timeout 2")
    assert result.code == 2 and "stalled" in result.err


def test_it_lets_go_of_the_key_when_the_volume_is_locked_midway(lab, command, monkeypatch):
    def run(*args, real=fio.run):
        sh("cryptsetup luksSuspend v")
        return real(*args)

    lab.luks("v")
    monkeypatch.setattr(fio, "run", run)
    result = command(f"tune v {BRIEF} --flags {READ}")
    tables = sh("dmsetup table")
    sh("cryptsetup luksResume -d key v")
    assert (result.code, tables.count(" crypt ")) == (1, 1) and "locked" in result.err


def test_a_kill_while_it_measures_leaves_no_mapping_module_or_file(lab):
    def run(jobs, runtime_ms, _, real=fio.run):
        real(jobs, 2000, lambda _: any(journal.STATE.glob("fio/*.prerun.txt")) and die())

    lab.luks("v")
    pid = spawn(f"tune v {BRIEF} --flags {READ}", lambda: setattr(fio, "run", run))
    assert exit_code(pid) == -9
    wait_until(lambda: not (journal.STATE / "lock").read_text())
    assert mapper.names() == ["v"] and not is_loaded(bench.MODULE)
    assert not (journal.STATE / "fio").exists()


def test_a_choice_that_is_in_place_takes_no_key_measuring_or_note(lab, command, monkeypatch):
    lab.luks("v", flags="--perf-no_read_workqueue --persistent")
    monkeypatch.setattr(trial, "run", None)
    before = digest("v.img")
    for action in ("--apply", "--apply --dry-run", ""):
        result = command(f"tune v -d gone {action} --driver ours --flags {READ} --json")
        assert (result.code, result.err, result.volume("v")["result"]) == (0, "", "unchanged")
    assert (digest("v.img"), note.NOTES.exists()) == (before, False)

    # Nor does one that only the header lacks.
    sh("cryptsetup refresh -d key --perf-no_read_workqueue --perf-no_write_workqueue v")
    assert command(f"tune v --apply {BOTH} --json").volume("v")["result"] == "applied"
    reopen("v")
    assert flags("v") == {READ, WRITE}


def test_it_says_where_a_flag_that_it_cleared_will_come_back_from(lab, command, gains, monkeypatch):
    def clear():
        sh("cryptsetup refresh -d key --perf-no_read_workqueue v")
        result = command("tune v -d key --apply --flags none --json").volume("v")
        return result["may_return"], [tuple(edit.values()) for edit in result["edits"]]

    lab.luks("v")
    assert clear() == ([READ], [])
    uuid, early = sh("cryptsetup luksUUID v.img").strip(), Path("crypttab.initramfs").absolute()
    early.write_text(f"root UUID={uuid} none discard,no-read-workqueue")
    monkeypatch.setattr(system, "CMDLINE", Path("cmdline"))
    system.CMDLINE.write_text(f"rd.luks.options={uuid}=no-read-workqueue")
    assert clear() == (
        [],
        [
            (str(early), f"root UUID={uuid} none discard"),
            (crypttab.COMMAND_LINE, f"rd.luks.options={uuid}=luks"),
        ],
    )


def test_a_zoned_disk_keeps_the_flag_that_the_kernel_forces(lab, command, gains):
    sh("modprobe null_blk zoned=1 zone_size=1 gb=1")
    lab.callback(sh, "rmmod null_blk")
    lab.mapped("v", f"0 4096 crypt aes-xts-plain64 {KEY} 0 /dev/nullb0 0")
    for wanted, said, left in ((READ, "applied", {READ}), ("none", "applied", set())):
        result = command(f"tune v --apply --flags {wanted} --json").volume("v")
        assert (result["result"], flags("v"), state("v")) == (said, {WRITE, *left}, "L--w")
    assert "Nothing to change" in command("tune v --apply --flags none").out
    gains[WRITE] = 0.5
    assert "Nothing helps" in command("tune v").out


def test_undo_keeps_its_note_until_the_header_is_restored(lab, command, gains):
    lab.luks("v")
    assert command(f"tune v -d key --apply --flags same_cpu_crypt,{SUBMIT}").code == 0
    sh("cryptsetup close v && cryptsetup open -d key --readonly v.img v")
    assert flags("v") == {"same_cpu_crypt", SUBMIT}
    result = command("tune v -d key --undo")
    assert (result.code, flags("v")) == (1, set()) and "repeat --undo" in result.err
    reopen("v")
    assert command("tune v -d key --undo").code == 0
    assert (metadata("v")["config"]["flags"], [*note.NOTES.iterdir()]) == ([], [])


def test_undo_never_takes_the_note_of_a_clone_or_a_namesake(lab, command, gains):
    lab.luks("v", flags="--perf-no_write_workqueue --persistent")
    assert command(f"tune v -d key --apply --flags {READ}").code == 0
    (kept,) = note.NOTES.iterdir()
    sh("cryptsetup close v && cp v.img clone.img && cryptsetup open -d key clone.img v")
    result = command("tune v -d key --undo")
    assert "Nothing to undo" in result.out and str(kept) in result.err and kept.exists()
    kept.rename(kept.with_name(result.err.split()[-1]))
    assert (command("tune v -d key --undo").code, flags("v")) == (0, {WRITE})

    lab.plain("p")
    assert command(f"tune p --apply --flags {READ}").code == 0
    sh("dmsetup remove p")
    sh("dmsetup create p", f"0 2048 crypt aes-xts-plain64 {KEY} 0 {lab.loop('q')} 0 1 {READ}")
    assert "Nothing to undo" in command("tune p --undo").out


def test_a_note_of_version_1_1_undoes_the_four_flags_of_its_day(lab, command, gains):
    lab.luks("v", flags=f"--perf-{READ} --perf-{SUBMIT} --persistent")
    uuid = sh("cryptsetup luksUUID v.img").strip().replace("-", "")
    note.NOTES.mkdir()
    old = note.NOTES / f"CRYPT-LUKS2-{uuid}-former.json"
    old.write_text('{"driver": null, "live": 5, "header": null, "crypttab": []}')
    result = command("tune v -d key --undo")
    assert result.code == 2 and f"{old} is damaged" in result.err
    old.write_text('{"driver": null, "live": [], "header": [], "crypttab": []}')
    assert (command("tune v -d key --undo").code, flags("v"), old.exists()) == (0, {SUBMIT}, False)
    assert metadata("v")["config"]["flags"] == ["submit-from-crypt-cpus"]


@pytest.mark.parametrize("name", ["v", "former"])
def test_a_note_of_version_1_1_is_not_used_while_a_clone_is_attached(lab, command, gains, name):
    lab.luks("v", flags=f"--perf-{READ} --persistent")
    uuid = sh("cryptsetup luksUUID v.img").strip().replace("-", "")
    note.NOTES.mkdir()
    old = note.NOTES / f"CRYPT-LUKS2-{uuid}-{name}.json"
    old.write_text('{"driver": null, "live": [], "header": [], "crypttab": []}')
    clone = sh("cp v.img clone.img && losetup -f --show clone.img").strip()
    result = command("tune v -d key --undo")
    sh(f"losetup -d {clone}")
    assert "Nothing to undo" in result.out and str(old) in result.err and flags("v") == {READ}
    assert (command("tune v -d key --undo").code, flags("v"), old.exists()) == (0, set(), False)


def test_it_names_a_page_cache_beneath_and_its_command_cures_that(lab, command, gains):
    lab.mapped("host", f"0 16384 linear {lab.loop('host', 8)} 0")
    lab.mount("host")
    sh("head -c 1M /dev/zero >host/image")
    loop = sh("losetup -f --show --direct-io=off host/image").strip()
    lab.callback(sh, f"losetup -d {loop}")
    lab.mapped("v", f"0 2048 crypt aes-xts-plain64 {KEY} 0 {loop} 0")
    sh(re.search("sudo (losetup.*)", command("tune v").out)[1])
    assert command("tune v --json").volume("v")["page_caches"] == []


@pytest.mark.parametrize(
    "line", ["tune", "tune v --apply --undo", "tune v --undo --flags none", "tune v --flags fast"]
)
def test_bad_usage(command, line):
    command(line).refused()
