#include "base/array.h"

#include <string.h>

#include "base/macros.h"

bool array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size)
{
	size_t grown = MAX(MAX(needed, *capacity * 2), 4);
	void *items;

	memcpy(&items, items_pointer, sizeof(items));
	items = reallocarray(items, grown, item_size);
	if (!items)
		return false;
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = grown;
	return true;
}
