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

*xts-aesni --help* lists the verbs, and *xts-aesni* _VERB_ *--help* describes one.
*xts-aesni --version* prints the versions of the command, the loaded module and
the kernel. Most verbs need root. A _VOLUME_ is a name that *status* lists, a
device, a logical volume on it, or a mount point. A driver's _NAME_ is one from /proc/crypto, such as
xts_aesni_avx.

; describe-command puts the verbs and their options here, from the parser.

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

/etc/crypttab, /etc/cryptsetup-keys.d/
	Keys and detached headers, for the verbs that unlock a volume.

/var/lib/xts-aesni/
	The notes from which *tune --undo* works.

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
sudo xts-aesni switch --all
sudo xts-aesni status
```

# SEE ALSO

*cryptsetup*(8), *crypttab*(5), *dkms*(8), *dmsetup*(8), *mokutil*(1)
