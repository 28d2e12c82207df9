/* Lists of address ranges. */
#pragma once

#include "base/address.h"
#include "base/array.h"

typedef ARRAY(struct range) range_list;

/* Appends `range`, or extends the last one by it. False if memory ran out. */
bool ranges_add(range_list *list, struct range range);
bool ranges_overlap(const range_list *list, struct range range);

/* Takes the addresses of `range` out. False if memory ran out. */
bool ranges_remove(range_list *list, struct range range);

/* False if memory ran out. */
bool ranges_append(range_list *list, const range_list *more);

/* Sorts the ranges, and joins those that touch. */
void ranges_merge(range_list *list);
