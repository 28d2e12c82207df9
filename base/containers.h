/* uthash's tables and lists, set up so that running out of memory never exits. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* Whether the HASH_ADD just made for `item` found the memory that it needed. */
#define HASH_ADDED(item) ((item)->hh.tbl != NULL)
