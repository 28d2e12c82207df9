/* Growable arrays of any type. A zeroed array is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY(type) \
	struct { \
		type *items; \
		size_t count, capacity; \
	}

/* Makes room for `extra` more items. False if memory ran out; the array is then unchanged. */
#define array_reserve(array, extra) \
	((array)->capacity - (array)->count >= (extra) || \
	 array_grow(&(array)->items, &(array)->capacity, (array)->count + (extra), \
		    sizeof(__typeof__(*(array)->items))))

/* Appends one item. False if memory ran out. */
#define array_push(array, ...) \
	(array_reserve(array, 1) && ((array)->items[(array)->count++] = (__VA_ARGS__), true))

/* Removes an item by moving the last one into its place. */
#define array_swap_remove(array, index) ((array)->items[index] = (array)->items[--(array)->count])

#define array_for_each(item, array) \
	for (__typeof__(*(array)->items) *(item) = (array)->items; \
	     (item) && (item) < (array)->items + (array)->count; (item)++)

#define array_sort(array, compare) \
	((array)->count > 0 ? qsort((array)->items, (array)->count, \
				    sizeof(__typeof__(*(array)->items)), compare) \
			    : (void)0)

/* The index of the first `item` for which `is_before` is false. It is true of all before that. */
#define array_lower_bound(array, item, is_before) \
	({ \
		size_t low_ = 0, high_ = (array)->count; \
		while (low_ < high_) { \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			__typeof__(*(array)->items) *(item) = &(array)->items[middle_]; \
			if (is_before) \
				low_ = middle_ + 1; \
			else \
				high_ = middle_; \
		} \
		low_; \
	})

#define array_free(array) \
	(free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

bool array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);

/* For the comparisons that sorting takes. */
static inline int order_of(uint64_t left, uint64_t right)
{
	return (left > right) - (left < right);
}

static inline int compare_uint64(const void *left, const void *right)
{
	return order_of(*(const uint64_t *)left, *(const uint64_t *)right);
}
