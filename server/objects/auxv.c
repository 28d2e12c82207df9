#include "server/objects/auxv.h"

#include "base/file.h"

int auxv_read(pid_t pid, struct buffer *out)
{
	return file_read(out, "/proc/%d/auxv", pid);
}

int auxv_of_view(const struct program_view *view, struct buffer *out)
{
	if (!view->saved)
		return auxv_read(view->pid, out);
	buffer_add(out, view->saved->auxv->data, view->saved->auxv->size);
	return buffer_status(out);
}

uint64_t auxv_find(const struct buffer *auxv, unsigned pointer_size, uint64_t type)
{
	for (size_t i = 0; i + 1 < auxv->size / pointer_size; i += 2)
		if (program_word(pointer_size, auxv->data, i) == type)
			return program_word(pointer_size, auxv->data, i + 1);
	return 0;
}
