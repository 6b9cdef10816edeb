xts-aesni(8)

; SPDX-License-Identifier: GPL-2.0-only

# NAME

xts-aesni - inspect, measure and validate the xts_aesni driver

# SYNOPSIS

*xts-aesni* _VERB_ [_OPTION_...] [_ARGUMENT_...]

# DESCRIPTION

xts_aesni is a Linux module that provides the cipher xts(aes) on x86-64. Once it
is loaded, each dm-crypt volume that opens uses it in place of the kernel's own
driver, called _stock_ below. The data on disk is the same with either. A volume
keeps the driver that it was opened with.

Every verb takes *--help*, and *--json* to print its result as JSON. All but
*validate*, *key show* and *report --from* need root. A _VOLUME_ is a name that
*status* lists, or a device's path. A driver's _NAME_ is one from /proc/crypto, such as
xts_aesni_avx.

# VERBS

## status

Show the CPU's paths, the driver that new volumes get, how often the software
fallback ran, and each open volume's cipher, sector size, flags and driver.
Exits with 1 if an AES-XTS volume is on another driver, and with 3 if the kernel
will not tell.

## switch VOLUME... | --all

Move open volumes to another driver until they are closed. They may be mounted
and busy, the root included. Each keeps its flags, no header is written, and a
failure leaves the volume working. Exits with 1 if a volume cannot move, or if
something still holds the module after *--all --to stock*. See *UNLOCKING*.

*--all*
	Move every open AES-XTS volume.

*--to* ours|stock
	Where to. The default is ours.

## verify VOLUME

Decrypt samples of a volume through two drivers and compare them. It only reads,
and writes under way are not mismatches. Exits with 1 if the drivers differ. See
*UNLOCKING*.

*--samples* _N_
	Compare _N_ pieces of 64 KiB. The default is 1024.

*--full*
	Compare the whole volume.

*--driver* _NAME_, *--against* _NAME_
	The two drivers. The defaults are our best and the kernel's best.

## doctor

Check that each installed kernel has the module and an initramfs that holds it,
that Secure Boot and FIPS mode let it load, that it is loaded and no driver
outranks it, and that no volume's cipher names a driver. It changes nothing, and
gives a remedy with each finding. Exits with 1 if there is a problem.

## compare

Measure our driver against stock, with *cryptsetup benchmark* and inside the
kernel. Open volumes keep their driver. Exits with 1 if a driver gives a wrong
answer.

*--rounds* _N_
	Repeat everything _N_ times, at ten seconds each. The default is 3.

*--only* cryptsetup|kernel
	Skip the other part.

*--driver* _NAME_, *--against* _NAME_
	The two drivers. The defaults are our best and the kernel's best.

## report

Measure what encryption costs on this machine, and write one HTML page with
charts and advice. It times AES's modes in the kernel, then dm-crypt on a RAM
disk or a scratch file, never on an existing device. It takes about ten minutes,
and needs fio and Python's jinja2 and matplotlib. Exits with 1 if a driver gives
a wrong answer.

*--quick*
	Take about a minute, with wider intervals.

*-o*, *--output* _FILE_
	The page. The default is xts-aesni-report-DATE-TIME.html, or none with
	*--json*.

*--dir* _FOLDER_
	Use a scratch file there, not a RAM disk.

*--size* _MIB_
	The size of either. The default is 256.

*--rounds* _N_
	Runs of each measurement. The default is 10, or 4 with *--quick*.

*--runtime* _MS_
	The length of each fio run. The default is 1000, or 150 with *--quick*.

*--only* cipher|disk
	Skip the other level.

*--from* _FILE_
	Show what *--json* gave earlier, and measure nothing.

## validate FILE...

Run NIST's validation files through each path of the loaded driver. It answers
an XTSVS request (.req) or an ACVP prompt (.json), and checks an XTSVS response
(.rsp). Cases that are not whole bytes count as unsupported. Exits with 1 on a
mismatch, and with 3 if a file had no case that could run.

*--driver* _NAME_
	Use this driver alone.

*--expected* _FILE_
	Check one ACVP prompt against these results.

*--output-dir* _DIR_
	Write responses here, not beside _FILE_.

## key export DEVICE

Write a LUKS volume's key and scope as an IEEE 1619 key backup. A backup opens
the data with no header and no passphrase, and changing the passphrase does not
revoke it.

*-o*, *--output* _FILE_
	The backup, which must not exist yet. It gets mode 0600.

*--wrap-key-file* _FILE_
	Protect the key with this wrapping key: 32 bytes, in Base64.

*--plain*
	Leave the key unprotected. One of these two options is required.

*--key-file* _FILE_
	Unlock with this file (- is standard input), not at a prompt.

*--header* _FILE_
	A detached LUKS header.

*--comment* _TEXT_
	A note to keep with the key.

## key show FILE

Print a backup's scope and the SHA-256 of its key, never the key.

*--wrap-key-file* _FILE_
	The wrapping key.

## key open FILE DEVICE NAME

Map the data on _DEVICE_ as /dev/mapper/_NAME_, from the backup alone.
*cryptsetup close* _NAME_ undoes it.

*--wrap-key-file* _FILE_
	The wrapping key.

*--offset* _SECTORS_
	Where the data starts, in 512-byte sectors or as in 16MiB. The default is
	the offset at export.

*--read-write*
	Allow writes.

# UNLOCKING

*switch* and *verify* must unlock a LUKS2 volume. By default they try its
tokens, then ask for a passphrase or read a line of input.

*-d*, *--key-file* _FILE_
	Try this key file (- is standard input). May be repeated.

*--keyfile-offset* _BYTES_, *--keyfile-size* _BYTES_
	Use only this part of each key file.

*--key-slot* _N_
	Try passphrases and key files on this slot alone.

*--token-only*
	Use tokens, and no passphrase.

*--token-id* _N_
	Use this token alone.

*--header* _FILE_
	A detached header. May be repeated.

# EXIT STATUS

*0*
	All is well.

*1*
	A finding or a mismatch.

*2*
	An error, or bad usage.

*3*
	Unknown: nothing was found wrong, but something could not be checked.

*130*
	Interrupted.

# FILES

/var/log/xts-aesni/
	A log for each kernel whose build of a module failed.

/usr/share/doc/xts-aesni-tools/
	The manual, with the fields of each verb's JSON. A clone has it in docs/.

# NOTES

To boot once without the driver, add *module_blacklist=xts_aesni* to the
kernel's command line.

# EXAMPLES

Move every open volume to the driver without a reboot, and confirm it:

```
sudo modprobe xts_aesni
sudo xts-aesni switch --all
sudo xts-aesni status
```

# SEE ALSO

*cryptsetup*(8), *dkms*(8), *dmsetup*(8), *mokutil*(1)
