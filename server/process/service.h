/* Work that running threads ask of the stub through shared memory, with no ptrace stop. */
#pragma once

#include <stdbool.h>

struct tracer;

struct service {
	/* Does a short piece of work. False if there was none. */
	bool (*run)(struct service *service);
	/* Arranges for services_fd() to be rung from now on. False if work has come meanwhile. */
	bool (*may_sleep)(struct service *service);
	struct service *prev, *next;
};

struct services {
	struct service *list;
	int bell; /* an eventfd, open while there are services */
};

int service_add(struct tracer *tracer, struct service *service);
void service_remove(struct tracer *tracer, struct service *service);

/* Readable when a service has been asked for during sleep; -1 if there are none. */
int services_fd(const struct tracer *tracer);
void services_acknowledge(struct tracer *tracer);
bool services_run(struct tracer *tracer);
bool services_may_sleep(struct tracer *tracer);
