/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Give User-Mode Linux's page cache large folios, as x86's has.  Without them,
 * every file would be timed in single pages, which is lookahead's best case.
 *
 * The kernel ties them to transparent huge pages, which UML cannot have.  But
 * only this header decides, so it alone is told that they are there.  The
 * xarray's share is a flag in rig/kernels.py.  A large folio cannot be split
 * here, which its users must be ready for in any case.
 */
#ifndef UML_PAGEMAP_H
#define UML_PAGEMAP_H

#include <linux/fs.h>
#include <linux/hardirq.h>
#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/uaccess.h>

#define ALSO_CONFIG_TRANSPARENT_HUGEPAGE 1

#pragma push_macro("IS_ENABLED")
#undef IS_ENABLED
#define IS_ENABLED(CONFIG_X) __or(IS_BUILTIN(CONFIG_X), IS_BUILTIN(ALSO_##CONFIG_X))
#include_next <linux/pagemap.h>
#pragma pop_macro("IS_ENABLED")

#endif
