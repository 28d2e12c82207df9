/* perf_event as the kernel has it: what it refuses, what it charges and when it moves a head. */
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/trace/perf/kernel.h"
#include "tests/pmu/model.h"

#define PT_FOLDER "sys/bus/event_source/devices/intel_pt/"

enum {
	PAGE = 4096,
	MOST_EVENTS = 256,
};

static struct event events[MOST_EVENTS];
static size_t locked;

static struct event *open_event(int fd)
{
	assert(fd >= 0 && fd < MOST_EVENTS && events[fd].tid);
	return &events[fd];
}

struct event *event_of(pid_t tid)
{
	for (struct event *event = events; event < events + MOST_EVENTS; event++)
		if (event->tid == tid && event->is_enabled)
			return event;
	return NULL;
}

bool event_is_bts(const struct event *event)
{
	return event->attr.type == PERF_TYPE_HARDWARE;
}

static int check_bts(const struct perf_event_attr *attr)
{
	assert(attr->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS && attr->sample_period == 1 &&
	       !attr->freq && attr->sample_type == (PERF_SAMPLE_IP | PERF_SAMPLE_ADDR));
	return attr->exclude_kernel && !attr->precise_ip ? 0 : -EOPNOTSUPP;
}

static unsigned long offered_periods(void)
{
	struct buffer text = { 0 };
	unsigned long periods;

	knob_text(PT_FOLDER "caps/psb_periods", &text);
	periods = strtoul(buffer_string(&text), NULL, 16);
	buffer_free(&text);
	return periods;
}

static int check_pt(const struct perf_event_attr *attr)
{
	unsigned period = attr->config >> 24 & 0xf;
	uint64_t allowed = 0;

	if (attr->type != knob(PT_FOLDER "type", -1))
		return -ENOENT;
	if (knob(PT_FOLDER "caps/psb_cyc", 0) && offered_periods() >> period & 1)
		allowed |= 0xfU << 24;
	if (knob(PT_FOLDER "caps/ptwrite", 0))
		allowed |= 1U << 12;
	if (knob(PT_FOLDER "caps/event_trace", 0))
		allowed |= 1U << 31;
	return attr->config & ~allowed ? -EINVAL : 0;
}

int kernel_open_event(const struct perf_event_attr *attr, pid_t tid)
{
	int status = -(int)knob("open_errno", 0);

	knob_set("last_config", attr->config);
	if (status == 0)
		status = attr->type == PERF_TYPE_HARDWARE ? check_bts(attr) : check_pt(attr);
	for (int fd = 0; status == 0 && fd < MOST_EVENTS; fd++) {
		if (!events[fd].tid) {
			events[fd] = (struct event){ .attr = *attr, .tid = tid ? tid : gettid() };
			return fd;
		}
	}
	return status < 0 ? status : -EMFILE;
}

int kernel_enable_event(int fd, bool on)
{
	assert(open_event(fd)->data && event_of(events[fd].tid) == (on ? NULL : &events[fd]));
	event_publish(&events[fd]);
	events[fd].is_enabled = on;
	return 0;
}

void kernel_close_event(int fd)
{
	*open_event(fd) = (struct event){ 0 };
}

int kernel_time_missed(int fd, uint64_t *missed)
{
	open_event(fd);
	*missed = (uint64_t)knob("time_missed", 0);
	return 0;
}

static bool is_valid_mapping(const struct event *event, size_t offset, size_t size)
{
	if (size % PAGE)
		return false;
	if (offset == 0)
		return powerof2(size - PAGE);
	return !event_is_bts(event) && event->header && powerof2(size) &&
	       event->header->aux_offset == offset && event->header->aux_size == size;
}

int kernel_map(int fd, size_t offset, size_t size, int protection, void **mapping)
{
	struct event *event = open_event(fd);
	size_t header_size = offset == 0 ? PAGE : 0;
	uint8_t *memory;

	if (!is_valid_mapping(event, offset, size))
		return -EINVAL;
	if (locked + size > (size_t)knob("lockable", -1))
		return -EPERM;
	if (size - header_size > (size_t)knob("largest_allocation", -1))
		return -ENOMEM;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert(memory != MAP_FAILED);
	locked += size;
	if (header_size)
		event->header = (void *)memory;
	if (size > header_size) {
		assert(!(protection & PROT_WRITE)); /* that would keep the oldest trace */
		event->data = memory + header_size;
		event->size = size - header_size;
	}
	*mapping = memory;
	return 0;
}

void kernel_unmap(void *mapping, size_t size)
{
	locked -= size;
	munmap(mapping, size);
}

void event_write(struct event *event, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		event->data[event->written++ % event->size] = ((const uint8_t *)bytes)[i];
}

void event_publish(struct event *event)
{
	if (event_is_bts(event))
		event->header->data_head = event->written;
	else
		event->header->aux_head = event->written % event->size;
}
