/* uthash's tables and lists, set up so that running out of memory never exits. */
#pragma once

#include <stdbool.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* Whether the HASH_ADD just made for `item` found the memory that it needed. */
#define HASH_ADDED(item) ((item)->hh.tbl != NULL)

/* Empties the table, and steps through what it had. The body may free `item`. */
#define hash_drain(item, head) \
	for (__typeof__(head)(item) = (head), next_ = ({ \
						      HASH_CLEAR(hh, head); \
						      NULL; \
					      }); \
	     (item) && (next_ = (item)->hh.next, true); (item) = next_)
