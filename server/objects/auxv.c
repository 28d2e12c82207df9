#include "server/objects/auxv.h"

#include "base/file.h"
#include "server/objects/program_view.h"

int auxv_read(pid_t pid, struct buffer *out)
{
	return file_read(out, "/proc/%d/auxv", pid);
}

uint64_t auxv_find(const struct buffer *auxv, unsigned pointer_size, uint64_t type)
{
	for (size_t i = 0; i + 1 < auxv->size / pointer_size; i += 2)
		if (program_word(pointer_size, auxv->data, i) == type)
			return program_word(pointer_size, auxv->data, i + 1);
	return 0;
}
