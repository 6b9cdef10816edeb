# SPDX-License-Identifier: GPL-2.0-only
"""Volumes that the TPM would stop unlocking after a new boot image, or a new Secure Boot key."""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..luks import sources
from ..luks.header import Header
from . import OK, Check
from .headers import Headers

DEVICES = Path("/sys/class/tpm")

# The TPM's registers (PCRs) that each change alters.
NEW_IMAGE, NEW_KEY = "a new boot image", "a new Secure Boot key"
ALTERED = {NEW_IMAGE: {4, 9, 11}, NEW_KEY: {14}}
NAMES = {"boot-loader-code": 4, "kernel-initrd": 9, "kernel-boot": 11, "shim-policy": 14}

WITHOUT_TPM = {"systemd-fido2", "systemd-pkcs11", "systemd-recovery", "luks2-keyring", "ssh"}
DEBIANS_KEYSCRIPTS = re.compile(r"(.*/)?(passdev|decrypt_(derived|gnupg.*|keyctl|opensc|ssl))")


class Binding(NamedTuple):
    subject: str
    registers: set[int]
    doubt: str = ""  # why its registers cannot be told

    def broken_by(self, change: str) -> bool:
        return bool(self.doubt or self.registers & ALTERED[change])


def bindings(headers: Headers) -> list[Binding]:
    found = [binding for header in headers.found for binding in _in_header(header)]
    found += [Binding(entry.name, _registers(text)) for entry, text in headers.option("tpm2-pcrs")]
    for entry, script in headers.option("keyscript"):
        if not DEBIANS_KEYSCRIPTS.fullmatch(script):
            found.append(Binding(entry.name, set(), f"{script} unlocks it"))
    found += [Binding(place, set(), "its header cannot be read") for place in headers.unreadable]
    return [each for each in found if not each.doubt or any(DEVICES.glob("*"))]


def check(found: list[Binding]) -> Iterator[Check]:
    for binding in found:
        if changes := " or ".join(filter(binding.broken_by, ALTERED)):
            registers = "+".join(map(str, sorted(binding.registers)))
            tie = f"the TPM unlocks it by PCR {registers}"
            if binding.doubt:
                tie = f"{binding.doubt}, and it may depend on the TPM"
            detail = f"{tie}, so {changes} can make it ask for the recovery key"
            yield Check("tpm", binding.subject, OK, detail)


def caution(found: list[Binding], change: str) -> str:
    """Words to put before a remedy that makes that change."""
    subjects = ", ".join(sorted({each.subject for each in found if each.broken_by(change)}))
    return subjects and f"have the recovery key of {subjects} at hand for the next boot; "


def _in_header(header: Header) -> Iterator[Binding]:
    subject = str(header.path)
    try:
        for slot in header.slots:
            if sealed := sources.clevis_in_luks1(header, slot.number):
                yield Binding(subject, _of_clevis(sealed))
        for token in header.tokens().values():
            if token["type"] == "clevis":
                yield Binding(subject, _of_clevis(token["jwe"]["protected"]))
            elif token["type"] == "systemd-tpm2" and not token.get("tpm2_pcrlock"):
                signed = token.get("tpm2_pubkey_pcrs", [])
                yield Binding(subject, _registers(token["tpm2-pcrs"] + signed))
            elif token["type"] not in WITHOUT_TPM:
                yield Binding(subject, set(), f"its {token['type']} token lists no registers")
    except (LookupError, TypeError, ValueError):
        yield Binding(subject, set(), "one of its tokens cannot be read")


def _of_clevis(sealed: str) -> set[int]:
    """A JWE begins with its settings.  Those of Shamir's scheme hold more JWEs."""
    settings = json.loads(base64.urlsafe_b64decode(sealed.partition(".")[0] + "=="))["clevis"]
    pin: dict[str, Any] = settings[settings["pin"]]
    return _registers(pin.get("pcr_ids")).union(*map(_of_clevis, pin.get("jwe", [])))


def _registers(listed: object) -> set[int]:
    """From a list, or from text such as 7+kernel-initrd:sha256."""
    words = re.findall(r"[\w-]+", str(listed))
    return {NAMES.get(word) or int(word) for word in words if word in NAMES or word.isdecimal()}
