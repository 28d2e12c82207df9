#include "server/objects/libraries.h"

#include <errno.h>
#include <limits.h>

#include "protocol/library_list.h"
#include "server/objects/link_map.h"

enum {
	MAX_DOCUMENT_SIZE = 16 << 20,
	MAX_NAMESPACES = 64, /* glibc has 16 */
};

struct request {
	addr_t namespace; /* GDB knows a namespace by the address of its r_debug */
	struct link_walk walk;
};

static bool parse_annex(struct scanner annex, struct request *request)
{
	while (!scan_end(&annex)) {
		struct scanner field = scan_field(&annex, ';');
		addr_t *value;

		if (scan_literal(&field, "lmid="))
			value = &request->namespace;
		else if (scan_literal(&field, "start="))
			value = &request->walk.next;
		else if (scan_literal(&field, "prev="))
			value = &request->walk.previous;
		else
			continue;
		if (!scan_hex(&field, value) || !scan_end(&field))
			return false;
	}
	return true;
}

static int add_libraries(const struct program_view *view, struct request request,
			 struct buffer *xml)
{
	struct link_module module;
	char name[PATH_MAX];

	while (link_map_next(view, &request.walk, &module)) {
		const char *saved_name =
			view->saved ? view->saved->name_library(view->context, module.dynamic)
				    : NULL;

		if (!program_read_string(view, module.name, name, sizeof(name)) || !*name)
			continue;
		library_list_add(xml, saved_name ?: name,
				 (struct loaded_library){ module.address, module.bias,
							  module.dynamic, request.namespace });
		if (xml->size > MAX_DOCUMENT_SIZE)
			return -E2BIG;
	}
	return 0;
}

static bool is_among(addr_t address, const addr_t *addresses, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (addresses[i] == address)
			return true;
	return false;
}

static int add_namespaces(const struct program_view *view, addr_t root, struct buffer *xml)
{
	struct link_namespace space = { .next = root };
	addr_t seen[MAX_NAMESPACES];
	int status = 0;

	for (size_t i = 0; status == 0 && i < MAX_NAMESPACES && !is_among(space.next, seen, i);
	     i++) {
		struct request request = { .namespace = space.next };
		struct link_module executable;

		seen[i] = space.next;
		if (!link_map_read_namespace(view, space.next, &space))
			break;
		request.walk.next = space.first_module;
		if (i == 0)
			link_map_next(view, &request.walk, &executable);
		status = add_libraries(view, request, xml);
	}
	return status;
}

static int add_everything(const struct program_view *view, bool with_main, struct buffer *xml)
{
	struct link_namespace space;
	addr_t slot, root;
	int status = link_map_find_root(view, &slot, &root);

	if (status < 0)
		return status;
	with_main = with_main && link_map_read_namespace(view, root, &space);
	library_list_begin(xml, with_main ? space.first_module : 0);
	return add_namespaces(view, root, xml);
}

int libraries_describe(const struct program_view *view, struct scanner annex, bool with_main,
		       struct buffer *xml)
{
	struct request request = { 0 };
	int status;

	if (!parse_annex(annex, &request))
		return -EINVAL;
	if (request.walk.next) {
		library_list_begin(xml, 0);
		status = add_libraries(view, request, xml);
	} else {
		status = add_everything(view, with_main, xml);
	}
	if (status < 0)
		return status;
	library_list_end(xml);
	return buffer_status(xml);
}
