#include "server/process/service.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "server/process/tracer.h"

int service_add(struct tracer *tracer, struct service *service)
{
	struct services *services = &tracer->services;

	if (!services->list && (services->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0)
		return -errno;
	DL_APPEND(services->list, service);
	return 0;
}

void service_remove(struct tracer *tracer, struct service *service)
{
	DL_DELETE(tracer->services.list, service);
	if (!tracer->services.list)
		close(tracer->services.bell);
}

int services_fd(const struct tracer *tracer)
{
	return tracer->services.list ? tracer->services.bell : -1;
}

void services_acknowledge(struct tracer *tracer)
{
	eventfd_t count;

	if (tracer->services.list)
		eventfd_read(tracer->services.bell, &count);
}

bool services_run(struct tracer *tracer)
{
	struct service *service;
	bool any = false;

	DL_FOREACH(tracer->services.list, service)
		any |= service->run(service);
	return any;
}

bool services_may_sleep(struct tracer *tracer)
{
	struct service *service;

	DL_FOREACH(tracer->services.list, service)
		if (!service->may_sleep(service))
			return false;
	return true;
}
