#include "server/ptrace/pagemap.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/macros.h"

static const uint64_t in_memory_or_swap = UINT64_C(3) << 62, of_file = UINT64_C(1) << 61;
static const uint64_t exclusive = UINT64_C(1) << 56;
static const uint64_t longest_skip = UINT64_C(16) << 30, listed_at_once = 16 << 20;

/* PAGEMAP_SCAN, from Linux 6.7, which older headers lack. */
struct scan {
	uint64_t size, flags, start, end, walk_end, regions, region_count, most_pages;
	uint64_t inverted, required, any_of, returned;
};

enum {
	SCAN_FILE = 1 << 2,
	SCAN_PRESENT = 1 << 3,
	SCAN_SWAPPED = 1 << 4,
};

/* The kernel passes over empty page tables, where a read makes an entry for every page. */
static bool skip_by_scan(int pagemap, struct range *range, bool skips_files)
{
	uint64_t found[3], not_file = skips_files ? SCAN_FILE : 0;
	struct scan scan = { sizeof(scan),
			     .start = range->start,
			     .end = range->end,
			     .regions = (uintptr_t)found,
			     .region_count = 1,
			     .most_pages = 1,
			     .inverted = not_file,
			     .required = not_file,
			     .any_of = SCAN_PRESENT | SCAN_SWAPPED };
	int count = ioctl(pagemap, _IOWR('f', 16, struct scan), &scan);

	if (count >= 0)
		range->start = count > 0 ? found[0] : range->end;
	return count >= 0;
}

static int skip(int pagemap, struct range *range, uint64_t skipped_bits)
{
	addr_t page_size = (addr_t)getpagesize();
	addr_t limit = range->start + MIN(range_size(*range), longest_skip);
	uint64_t entries[512];

	while (range->start < limit) {
		addr_t page = range->start / page_size;
		ssize_t size =
			pread(pagemap, entries, sizeof(entries), (off_t)(page * sizeof(*entries)));

		if (size < (ssize_t)sizeof(*entries))
			return size < 0 ? -errno : -EIO;
		for (size_t i = 0; i < (size_t)size / sizeof(*entries); i++) {
			if ((entries[i] & in_memory_or_swap) && !(entries[i] & skipped_bits))
				return 0;
			range->start = MIN((page + i + 1) * page_size, limit);
		}
	}
	return 0;
}

static int open_and_skip(pid_t tid, struct range *range, uint64_t skipped_bits)
{
	int pagemap = file_open(O_RDONLY, "/proc/%d/pagemap", tid), status;

	if (pagemap < 0)
		return pagemap;
	status =
		skip_by_scan(pagemap, range, skipped_bits) ? 0 : skip(pagemap, range, skipped_bits);
	close(pagemap);
	return status;
}

int pagemap_skip_untouched(pid_t tid, struct range *range)
{
	return open_and_skip(tid, range, 0);
}

int pagemap_skip_uncopied(pid_t tid, struct range *range)
{
	return open_and_skip(tid, range, of_file);
}

int pagemap_each_private(pid_t tid, struct range range,
			 bool (*visit)(void *context, addr_t address, bool is_exclusive),
			 void *context)
{
	int pagemap = file_open(O_RDONLY, "/proc/%d/pagemap", tid), status = MIN(pagemap, 0);
	addr_t page_size = (addr_t)getpagesize();
	uint64_t entries[4096];

	while (status == 0 && range.start < range.end) {
		size_t count = MIN(range_size(range) / page_size, COUNT_OF(entries));
		off_t offset = (off_t)(range.start / page_size * sizeof(*entries));

		if (pread(pagemap, entries, count * sizeof(*entries), offset) <
		    (ssize_t)(count * sizeof(*entries)))
			status = -EIO;
		for (size_t i = 0; status == 0 && i < count; i++, range.start += page_size)
			if ((entries[i] & in_memory_or_swap) && !(entries[i] & of_file) &&
			    !visit(context, range.start, entries[i] & exclusive))
				status = -ENOMEM;
	}
	if (pagemap >= 0)
		close(pagemap);
	return status;
}

static bool note_page(void *pages, addr_t address, bool is_exclusive UNUSED)
{
	return ranges_add(pages, range_at(address, (addr_t)getpagesize()));
}

/* A sanitizer reserves terabytes, of which it uses little. */
int pagemap_list_private(pid_t tid, struct range range, range_list *pages)
{
	int status = 0;

	while (status == 0 && range.start < range.end) {
		struct range part = range_at(range.start, MIN(range_size(range), listed_at_once));

		status = pagemap_each_private(tid, part, note_page, pages);
		range.start = part.end;
		if (range.start < range.end)
			status = status ?: pagemap_skip_uncopied(tid, &range);
	}
	return status;
}
