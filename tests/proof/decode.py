# SPDX-License-Identifier: GPL-2.0-only
"""Read the assembly's functions and constants out of an ELF file.  objdump decodes."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bits import Failure, constant, junk
from elftools.elf.elffile import ELFFile
from state import CONSTANTS, GENERAL, Region

TOP = Path(__file__).resolve().parents[2]

JOBS = {"enc": "encrypt", "dec": "decrypt", "tweaks": "tweaks"}
DWORD_NAMES = [f"{name}d" if name[1].isdigit() else f"e{name[1:]}" for name in GENERAL]
SIZES = {"BYTE": 1, "DWORD": 4, "QWORD": 8, "XMMWORD": 16, "YMMWORD": 32, "ZMMWORD": 64}
VECTOR_SIZES = {"x": 16, "y": 32, "z": 64}
BASES = {name: number for number, name in enumerate(GENERAL)}
ADDRESS = re.compile(r"(?:(\w+) PTR )?\[(\w+)(?:\+(\w+)\*(\d))?([-+]0x\w+)?\]")


@dataclass(frozen=True)
class Register:
    number: int
    size: int


@dataclass(frozen=True)
class Vector:
    number: int
    size: int


@dataclass(frozen=True)
class Memory:
    base: int
    index: int | None
    scale: int
    offset: int
    size: int | None


@dataclass(frozen=True)
class Immediate:
    value: int


@dataclass(frozen=True)
class JumpTarget:
    address: int


@dataclass(frozen=True)
class Instruction:
    address: int
    code: bytes
    text: str
    mnemonic: str
    operands: tuple
    # Where in code the linker would put the distance to a constant.
    relocated: int | None = None

    @property
    def end(self):
        return self.address + len(self.code)


@dataclass(frozen=True)
class Function:
    name: str
    job: str  # "enc", "dec" or "tweaks"
    path: str
    instructions: tuple
    constants: Region

    def where(self, insn):
        return f"{self.name}+{insn.address - self.instructions[0].address:#x} ({insn.text})"


def _operand(text, constant_at):
    """Text that is not understood stays text, which no model accepts."""
    if text in GENERAL:
        return Register(GENERAL.index(text), 8)
    if text in DWORD_NAMES:
        return Register(DWORD_NAMES.index(text), 4)
    if match := re.fullmatch(r"([xyz])mm(\d+)", text):
        return Vector(int(match[2]), VECTOR_SIZES[match[1]])
    if re.fullmatch(r"0x\w+", text):
        return Immediate(int(text, 16))
    if match := re.fullmatch(r"(\w+) <.*>", text):
        return JumpTarget(int(match[1], 16))
    if (match := ADDRESS.fullmatch(text)) and match[1] in (None, *SIZES):
        size, base, index, scale, offset = match.groups()
        if base == "rip" and constant_at is not None:
            return Memory(CONSTANTS, None, 1, constant_at, SIZES.get(size))
        if base in BASES and index in (None, *BASES):
            offset = int(offset or "0", 16)
            return Memory(BASES[base], BASES.get(index), int(scale or 1), offset, SIZES.get(size))
    return text


def parse(address, code, text, relocations=()):
    """Make an instruction of objdump's fields.  A relocation is 'OFFSET: TYPE' and a symbol."""
    text = " ".join(text.partition("#")[0].split())
    mnemonic, _, operands = text.removeprefix("{evex} ").partition(" ")
    relocated = constant_at = None
    if re.fullmatch(r"(data16 |cs )*nop\b.*|xchg ax,ax", text):
        mnemonic, operands = "nop", ""
    if relocations:
        fields = " ".join(relocations)
        if mnemonic == "jmp" and fields.endswith("R_X86_64_PLT32 __x86_return_thunk-0x4"):
            return Instruction(address, code, "ret", "ret", ())
        match = re.fullmatch(r" *(\w+): R_X86_64_PC32 \.rodata([-+]0x\w+)?", fields)
        if not match or "[rip+" not in text:
            return Instruction(address, code, text, f"{mnemonic} with {fields.strip()}", ())
        relocated = int(match[1], 16) - address
        constant_at = int(match[2] or "0", 16) + len(code) - relocated
    parsed = tuple(_operand(each, constant_at) for each in operands.split(",") if each)
    return Instruction(address, code, text, mnemonic, parsed, relocated)


def _disassemble(file, section, start, size):
    command = ["objdump", "-drwz", "-M", "intel", "-j", section, file]
    command += [f"--start-address={start}", f"--stop-address={start + size}"]
    for line in subprocess.check_output(command, text=True).splitlines():
        if re.match(r" *\w+:\t", line):
            address, code, text, *relocations = line.split("\t")
            yield parse(int(address[:-1], 16), bytes.fromhex(code), text, relocations)


def _constants(elf):
    section, relocations = (elf.get_section_by_name(n) for n in (".rodata", ".rela.rodata"))
    data = section.data()
    cells = [
        constant(int.from_bytes(data[at : at + 16], "little")) for at in range(0, len(data), 16)
    ]
    for relocation in relocations.iter_relocations() if relocations else ():
        for cell in relocation["r_offset"] // 16, (relocation["r_offset"] + 7) // 16:
            cells[cell] = junk(f"relocated {cell}")
    return Region("the constants", cells, len(data), alignment=section["sh_addralign"])


def load(file, only=""):
    """The functions of each path in xts_aesni.h's table, if `only` is in their names."""
    paths = re.findall(r"^\s*path\((\w+),", (TOP / "src/xts_aesni.h").read_text(), re.M)
    with open(file, "rb") as stream:
        elf = ELFFile(stream)
        constants = _constants(elf)
        symbols = {
            symbol.name: symbol
            for symbol in elf.get_section_by_name(".symtab").iter_symbols()
            if re.fullmatch(r"xts_aesni_(encrypt|decrypt|tweaks)_(?!soft)\w+", symbol.name)
        }
        names = {f"xts_aesni_{JOBS[job]}_{path}": (job, path) for path in paths for job in JOBS}
        if not names or set(names) != set(symbols):
            raise Failure(f"the functions in {file} are not those of xts_aesni.h's paths")
        functions = []
        for name, (job, path) in names.items():
            if only not in name:
                continue
            symbol = symbols[name]
            section = elf.get_section(symbol["st_shndx"]).name
            code = tuple(_disassemble(file, section, symbol["st_value"], symbol["st_size"]))
            functions.append(Function(name, job, path, code, constants))
    return functions
