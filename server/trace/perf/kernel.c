#include "server/trace/perf/kernel.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

int kernel_open_event(const struct perf_event_attr *attr, pid_t tid)
{
	struct perf_event_attr timed = *attr;
	long fd;

	timed.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	fd = syscall(SYS_perf_event_open, &timed, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}

int kernel_enable_event(int fd, bool on)
{
	return ioctl(fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0 ? -errno : 0;
}

void kernel_close_event(int fd)
{
	close(fd);
}

int kernel_time_missed(int fd, uint64_t *missed)
{
	struct {
		uint64_t count, enabled, running;
	} values;

	if (read(fd, &values, sizeof(values)) != sizeof(values))
		return -EIO;
	*missed = values.enabled - values.running;
	return 0;
}

int kernel_map(int fd, size_t offset, size_t size, int protection, void **mapping)
{
	void *result = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);

	if (result == MAP_FAILED)
		return -errno;
	*mapping = result;
	return 0;
}

void kernel_unmap(void *mapping, size_t size)
{
	munmap(mapping, size);
}

int kernel_read_file(const char *path, struct buffer *text)
{
	return file_read(text, "%s", path);
}
