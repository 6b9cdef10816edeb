# SPDX-License-Identifier: GPL-2.0-only
# tier: test
"""Each thing that the proof checks can fail: plant a bug, and expect that complaint."""

import random
import re
import subprocess
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import check_models
import check_spec
import decode
import features
import plan
import pytest
import spec
import vector_models
from bits import Failure, part, shift
from contract import CONTINUE, FROM_IV, Invocation, prove
from decode import TOP
from program import Program

CASE = Invocation(length=160, key_bits=256, in_place=False, flags=FROM_IV | CONTINUE)


@pytest.fixture
def folder():
    (TOP / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=TOP / "build") as name:
        yield Path(name)


@pytest.fixture
def plant(folder):
    """The SSE path's encryption, with instructions added at its start and before its return."""

    def planted(start="", end=""):
        source = (TOP / "xts_aesni_asm.S").read_text()
        source, starts = re.subn(r"^SYM_TYPED_FUNC_START.*", rf"\g<0>\n{start}", source, flags=re.M)
        source, ends = re.subn(r"^\s*RET$", rf"{end}\n\g<0>", source, flags=re.M)
        assert starts and ends
        source = source.replace("src/compat.h", "rig/shim/kernel.h")
        command = ["cc", "-I", TOP, "-x", "assembler-with-cpp", "-c", "-", "-o", folder / "asm.o"]
        subprocess.run(command, input=source, text=True, check=True)
        [function] = decode.load(folder / "asm.o", only="encrypt_sse")
        return function

    return planted


def test_harmless_instructions_pass(plant):
    prove(Program(plant("mov (%rdi), %rax", "mov %rdi, %rax")), CASE)


@pytest.mark.parametrize(
    ("start", "end", "complaint"),
    [
        ("", "mov -8(%rdx), %rax; xor $1, %rax; mov %rax, -8(%rdx)", "wrong result: .* of dst"),
        ("", "movq $0, (%r8)", "wrong result: .* of the tweak"),
        ("prefetcht0 (%rsi)", "", "wrong prefetch"),
        ("add $64, %r9", "", "wrong prefetch"),
        ("", "prefetcht0 (%r9); mov 8(%rsp), %rax; prefetcht0 128(%rax)", "wrong prefetch: they"),
        ("mov 8(%rsp), %r9", "", "wrong prefetch"),
        ("mov 8(%rsp), %rax; movb $0, (%rax)", "", "out of bounds: a write .* of dst_ahead"),
        ("mov (%r9), %rax", "", "out of bounds: a read .* of src_ahead"),
        ("rdtsc", "", "no model"),
        ("mov (%rdi), %rax; add (%rsi), %rax", "", "no model: a sum"),
        ("movdqu (%rsi), %xmm0; pand (%rdi), %xmm0", "", "no model: this is not linear"),
        ("cmpb $0, %fs:(%rdi)", "", "no model"),
        ("mov (%rdi), %rax; test $1, %eax; jz 1f; 1:", "", "not constant time: a branch"),
        ("mov (%rsi), %rax; mov (%rdi,%rax), %rax", "", "not constant time: an address"),
        ("mov (%r8), %rax; prefetcht0 (%rax)", "", "not constant time: an address"),
        ("mov -8(%rsi,%rcx), %rax", "", "not constant time: an address"),
        ("mov %ecx, %eax; mov -7(%rsi,%rax), %rax", "", "out of bounds: a read .* of src"),
        ("mov -1(%rsi), %rax", "", "out of bounds: a read .* of src"),
        ("mov %ecx, %eax; movb $0, (%rdx,%rax)", "", "out of bounds: a write .* of dst"),
        ("movb $0, (%rsi)", "", "out of bounds: a write .* of src"),
        ("movb $0, (%rdi)", "", "out of bounds: a write .* of the key"),
        ("movb $0, 16(%r8)", "", "out of bounds: a write .* of the tweak"),
        ("movb $0, -8(%rsp)", "", "out of bounds: a write .* of the stack"),
        ("movb $0, (%rsp)", "", "out of bounds: a write .* of the stack"),
        ("movdqa (%rsi), %xmm0", "", "misaligned"),
        ("pxor (%r8), %xmm0", "", "misaligned"),
        ("", "mov %ebx, %ebx", "not preserved: rbx"),
        ("", "pop %rax", "not preserved: rsp"),
        ("", "mov (%rdi), %r10; and $1, %r10", "secret left: in r10"),
        ("vbroadcasti128 (%rdi), %ymm15", "", "secret left: in vector register 15"),
        ("vmovdqu64 (%rdi), %xmm31", "", "secret left: in vector register 31"),
        ("1: jmp 1b", "", "no return"),
    ],
)
def test_a_bug_fails_the_proof(plant, start, end, complaint):
    with pytest.raises(Failure, match=f"^{complaint}"):
        prove(Program(plant(start, end)), CASE)


def test_a_secret_on_the_stack_fails_the_proof(plant):
    # Below it go the flags, dst_ahead and a return address.  One block prefetches nothing.
    start = "mov (%rsi), %rax; push %rax; mov $3, %eax; push %rax; push %rax; push %rax"
    with pytest.raises(Failure, match="^secret left: on the stack"):
        prove(Program(plant(start, "add $32, %rsp")), CASE._replace(length=16))


def test_a_write_to_a_slots_tweak_fails_the_proof(plant):
    with pytest.raises(Failure, match="^out of bounds: a write .* of the tweak"):
        prove(Program(plant("movb $0, (%r8)")), CASE._replace(flags=0))


def test_code_that_no_case_reaches_is_named(plant):
    function = plant("test %rdi, %rdi; jz 1f; jnz 2f; 1: xor %eax, %eax; 2:")
    gaps = plan.unreached(function, set(pairwise(prove(Program(function), CASE))))
    assert [gap.split(":")[0] for gap in gaps][:3] == ["never taken", "always taken", "never run"]


@pytest.mark.parametrize("insn", ["pinsrq $1, %rax, %xmm0", "vpxor %xmm0, %xmm0, %xmm0"])
def test_an_instruction_beyond_the_cpu_test_is_named(plant, insn):
    with pytest.raises(Failure, match=insn.split()[0]):
        features.check(plant(insn), features.guaranteed("sse"))


def test_a_wrong_model_differs_from_the_cpu(plant, folder, monkeypatch):
    function = plant("psrad $3, %xmm0")
    shifts = tuple(insn for insn in function.instructions if insn.mnemonic == "psrad")
    arguments = [replace(function, instructions=shifts)], random.Random(0), folder, 1
    check_models.check(*arguments)
    monkeypatch.setitem(
        vector_models.WITH_IMMEDIATE, "psrad", vector_models.WITH_IMMEDIATE["psrld"]
    )
    with pytest.raises(Failure, match="psrad xmm0,0x3: word"):
        check_models.check(*arguments)


def test_a_wrong_specification_differs_from_openssl(monkeypatch):
    monkeypatch.setattr(spec, "double", lambda tweak: shift(part(tweak, 0, 127), 1))
    with pytest.raises(Failure):
        check_spec.check(random.Random(0))
