#include "client/probe/fetch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "client/debuginfo/scope.h"
#include "client/probe/object.h"

struct request {
	const struct binary *binary;
	const struct site *site;
	const struct value_spec *spec;
	die_list locals;
	fetch_list *fetches;
	struct error *error;
	bool wants_address;
};

/* Writes the uprobe_events argument that reads the memory at `object`'s address. */
static void write_uprobe_memory(struct object *object, struct fetch *fetch, const char *type)
{
	struct term *term = &object->location.term, copy = { .offset = term->offset };

	if (term->has_no_text || object->location.availability != IN_MEMORY)
		return;
	buffer_add(&copy.text, term->text.data, term->text.size);
	term_load(&copy, 1, object->binary->abi);
	buffer_printf(&fetch->kernel, "%s%s", buffer_string(&copy.text), type);
	term_free(&copy);
}

static void take_memory(struct object *object, struct fetch *fetch, const char *kernel_type)
{
	object_place(object, 8 * fetch->size);
	write_uprobe_memory(object, fetch, kernel_type);
	if (object->location.availability == IN_TERM)
		object->location.availability = OUT_OF_REACH;
}

static bool holds_characters(struct object *object)
{
	struct type element;

	return object->has_type && type_element(&object->type, &element) &&
	       type_is_character(&element);
}

/* As in the kernel, a place in memory that has no type is itself the start of the string. */
static int take_string(struct request *request, struct object *object, struct fetch *fetch)
{
	enum type_class class = object->has_type ? type_class(&object->type) : TYPE_OTHER;

	fetch->format = FORMAT_STRING;
	if (class == TYPE_ARRAY) {
		if (!type_size(&object->type, &fetch->size) || fetch->size == 1)
			fetch->size = 0;
	} else if (class == TYPE_POINTER ||
		   (!object->has_type && object->location.availability == IN_TERM)) {
		object_follow(object);
	} else if (object->has_type && !type_is_character(&object->type)) {
		return error_set(request->error, -EINVAL,
				 "%s is not a pointer or an array, so it cannot be a string",
				 object->text);
	}
	take_memory(object, fetch, ":string");
	return 0;
}

/*
 * A whole structure or array. uprobe_events has no such type, and gets the part that fits in a
 * number.
 */
static void take_whole(struct object *object, struct fetch *fetch, enum type_class class)
{
	static const char *const kernel_types[] = { ":x64", ":x8", ":x16", ":x64", ":x32" };

	fetch->format =
		class == TYPE_ARRAY && holds_characters(object) ? FORMAT_STRING : FORMAT_BYTES;
	take_memory(object, fetch,
		    class == TYPE_ARRAY
			    ? ""
			    : kernel_types[fetch->size < COUNT_OF(kernel_types) ? fetch->size : 0]);
	if (fetch->size == 0 && fetch->format == FORMAT_BYTES &&
	    object->location.availability == IN_MEMORY)
		object->location.availability = OUT_OF_REACH;
}

static enum value_format format_of(enum type_class class)
{
	return class == TYPE_SIGNED	? FORMAT_SIGNED
	       : class == TYPE_UNSIGNED ? FORMAT_UNSIGNED
	       : class == TYPE_FLOAT	? FORMAT_FLOAT
					: FORMAT_HEX;
}

/* The kernel reads a bit-field from a word of its type's size, and that word is aligned. */
static void write_uprobe_bit_field(struct object *object, struct fetch *fetch, unsigned word_bits)
{
	struct location *location = &object->location;
	unsigned shift = location->bit_offset % word_bits, bits = object->bit_size;
	int64_t back = shift / 8;
	char type[40];

	object_place(object, bits);
	if (shift + bits > word_bits)
		return;
	snprintf(type, sizeof(type), ":b%u@%u/%u", bits, shift, word_bits);
	location->term.offset -= back;
	write_uprobe_memory(object, fetch, type);
	location->term.offset += back;
}

static void take_number(struct object *object, struct fetch *fetch, enum type_class class,
			unsigned size)
{
	const struct value_spec *spec = fetch->spec;
	struct location *location = &object->location;
	const char *text;

	fetch->format = spec->format ?: format_of(class);
	fetch->size = spec->bits ? spec->bits / 8 : size;
	if (object->bit_size)
		write_uprobe_bit_field(object, fetch, 8 * size);
	object_read(object, object->bit_size ?: 8 * size, class == TYPE_SIGNED);
	text = location->availability == IN_TERM && !object->bit_size ? term_text(&location->term)
								      : NULL;
	if (text && location->bit_offset > 0)
		buffer_printf(&fetch->kernel, "%s:b%u@%u/64", text, 8 * size,
			      (unsigned)location->bit_offset);
	else if (text)
		buffer_printf(&fetch->kernel, "%s:%c%u", text,
			      fetch->format == FORMAT_FLOAT ? FORMAT_HEX : fetch->format,
			      8 * (unsigned)fetch->size);
	term_extract(&location->term, 0, 8 * fetch->size, fetch->format == FORMAT_SIGNED);
}

static bool is_number(enum type_class class, uint64_t size)
{
	return class <= TYPE_POINTER && size <= sizeof(uint64_t) &&
	       __builtin_popcountll(size) == 1 && (class != TYPE_FLOAT || size >= sizeof(float));
}

/* A bit-field is taken with the bytes that it is in. */
static void take_address(struct request *request, struct object *object, struct fetch *fetch)
{
	const struct value_spec *spec = request->spec;
	enum type_class class;

	object_follow_reference(object);
	class = object->has_type && !object->bit_size ? type_class(&object->type) : TYPE_OTHER;
	if (object->bit_size)
		fetch->size = howmany(object->location.bit_offset % 8 + object->bit_size, 8);
	else if (spec->bits || !object->has_type || !type_size(&object->type, &fetch->size))
		fetch->size = spec->bits / 8 ?: request->binary->abi->word_size;
	fetch->format = spec->format
				?: is_number(class, fetch->size) ? format_of(class)
								 : FORMAT_BYTES;
	take_memory(object, fetch, "");
}

static int take_value(struct request *request, struct object *object, struct fetch *fetch)
{
	const struct value_spec *spec = request->spec;
	unsigned given = spec->bits ? spec->bits / 8 : request->binary->abi->word_size;
	enum type_class class;
	uint64_t size;

	object_follow_reference(object);
	if (spec->format == FORMAT_STRING)
		return take_string(request, object, fetch);
	class = object->has_type ? type_class(&object->type) : TYPE_OTHER;
	if (!object->has_type || !type_size(&object->type, &size))
		size = 0;
	if (object->has_type && dwarf_tag(&object->type.die) == DW_TAG_enumeration_type)
		fetch->enumeration = object->type.die;
	if (is_number(class, size)) {
		take_number(object, fetch, class, (unsigned)size);
	} else if (spec->format || !object->has_type) {
		take_number(object, fetch, TYPE_OTHER,
			    size > 0 && size < given ? (unsigned)size : given);
	} else {
		fetch->size = size;
		take_whole(object, fetch, class);
	}
	return 0;
}

static enum fetch_state state_of(const struct location *location)
{
	if (location->availability == OPTIMISED_OUT)
		return FETCH_OPTIMISED_OUT;
	return location->availability == OUT_OF_REACH || location->is_slot_invalid
		       ? FETCH_OUT_OF_REACH
		       : FETCH_READY;
}

/* Takes over the object. A return probe reads parameters as the call begins, and the rest last. */
static int add_fetch(struct request *request, struct object *object, const char *name,
		     bool is_parameter)
{
	struct fetch fetch = { .name = strdup(name), .spec = request->spec };
	int status = 0;

	for (size_t i = 0; i < request->spec->path.count && status == 0; i++)
		status = object_access(object, &request->spec->path.items[i], request->error);
	if (status == 0 && request->wants_address)
		take_address(request, object, &fetch);
	else if (status == 0)
		status = take_value(request, object, &fetch);
	fetch.term = object->location.term;
	fetch.state = state_of(&object->location);
	if (is_parameter ? site_is_exit(request->site) : request->site->role == SITE_CALL)
		fetch.state = FETCH_ELSEWHERE;
	if (status == 0 && fetch.name && !fetch.term.code.failed && !fetch.kernel.failed &&
	    array_push(request->fetches, fetch))
		return 0;
	fetch_free(&fetch);
	return status ?: error_no_memory(request->error);
}

static struct object blank_object(const struct request *request)
{
	return (struct object){ .binary = request->binary,
				.site = request->site,
				.text = request->spec->text };
}

static int add_variable(struct request *request, Dwarf_Die *variable, const char *name)
{
	struct object object = blank_object(request);

	object_from_variable(&object, variable);
	return add_fetch(request, &object, name, scope_is_parameter(variable));
}

static int refuse_name(struct request *request)
{
	const struct function *function = &request->site->function;
	struct buffer names = { 0 };

	if (!function_has_dwarf(function))
		return error_set(
			request->error, -EINVAL,
			"%s has no debug information, so '%s' is unknown there; read a register, "
			"or %s",
			function->name, request->spec->text,
			module_dwarf_advice(request->binary->module));
	scope_globals(function, &request->locals);
	array_for_each(variable, &request->locals)
		if (names.size < sizeof(request->error->text) &&
		    variable == scope_find(&request->locals, dwarf_diename(variable)))
			buffer_printf(&names, "%s%s", names.size ? ", " : "",
				      dwarf_diename(variable));
	error_set(request->error, -EINVAL,
		  "there is no variable '%s' at that place in %s; it has %s", request->spec->root,
		  function->name, names.size ? buffer_string(&names) : "none");
	buffer_free(&names);
	return -EINVAL;
}

static int add_missing(struct request *request)
{
	struct fetch fetch = { .name = strdup(value_spec_name(request->spec)),
			       .spec = request->spec,
			       .state = FETCH_OUT_OF_REACH };

	if (!fetch.name || !array_push(request->fetches, fetch)) {
		free(fetch.name);
		return error_no_memory(request->error);
	}
	refuse_name(request);
	return -ESRCH;
}

static bool is_static(Dwarf_Die *variable)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	return dwarf_attr_integrate(variable, DW_AT_location, &attribute) &&
	       dwarf_getlocation(&attribute, &ops, &count) == 0 && count == 1 &&
	       (ops->atom == DW_OP_addr || ops->atom == DW_OP_addrx);
}

static int add_named(struct request *request)
{
	const struct value_spec *spec = request->spec;
	Dwarf_Die *local = scope_find(&request->locals, spec->root), global;
	bool is_declaration = local && dwarf_hasattr(local, DW_AT_declaration);
	int status;

	if (local && !is_declaration && site_is_exit(request->site) && !scope_is_parameter(local) &&
	    !is_static(local))
		return error_set(request->error, -EINVAL,
				 "'%s' is gone when %s returns; a return probe takes $retval, "
				 "parameters and globals",
				 spec->root, request->site->function.name);
	if (local)
		return add_variable(request, local, value_spec_name(spec));
	status = scope_find_global(request->binary->module, &request->site->function, spec->root,
				   &global);
	if (status == -ENOENT)
		return add_missing(request);
	return status < 0 ? error_no_memory(request->error)
			  : add_variable(request, &global, value_spec_name(spec));
}

static int add_all(struct request *request)
{
	bool takes_locals = request->spec->source == SOURCE_VARS &&
			    request->site->role != SITE_CALL && !site_is_exit(request->site);
	int status = function_has_dwarf(&request->site->function) ? 0 : refuse_name(request);

	array_for_each(variable, &request->locals)
		if (status == 0 &&
		    (scope_is_parameter(variable) ||
		     (takes_locals && !dwarf_hasattr_integrate(variable, DW_AT_artificial))))
			status = add_variable(request, variable, dwarf_diename(variable));
	return status;
}

static int refuse_register(struct request *request)
{
	const struct abi *abi = request->binary->abi;
	struct buffer names = { 0 };

	for (size_t i = 0; i < abi->register_count; i++)
		buffer_printf(&names, " %s", abi->registers[i].name);
	error_set(request->error, -EINVAL, "%s has no register %%%s; it has%s", abi->cpu,
		  request->spec->root, buffer_string(&names));
	buffer_free(&names);
	return -EINVAL;
}

static int add_raw(struct request *request)
{
	const struct value_spec *spec = request->spec;
	struct object object = blank_object(request);
	const struct abi_register *source;
	int status = 0;

	if (spec->source == SOURCE_RETVAL)
		status = object_from_result(&object, request->error);
	else if ((source = abi_register_named(request->binary->abi, spec->root)))
		object_from_register(&object, source);
	else
		status = refuse_register(request);
	return status < 0 ? status : add_fetch(request, &object, value_spec_name(spec), false);
}

static int compile(struct request request)
{
	const struct site *site = request.site;
	int status;

	if (!value_spec_reads_variables(request.spec))
		return add_raw(&request);
	if (scope_locals(&site->function, site->address, &request.locals) < 0)
		status = error_no_memory(request.error);
	else
		status = request.spec->source == SOURCE_VARIABLE ? add_named(&request)
								 : add_all(&request);
	array_free(&request.locals);
	return status;
}

int fetch_compile(const struct binary *binary, const struct site *site,
		  const struct value_spec *spec, fetch_list *fetches, struct error *error)
{
	return compile((struct request){ binary, site, spec, { 0 }, fetches, error, false });
}

int fetch_locate(const struct binary *binary, const struct site *site,
		 const struct value_spec *spec, fetch_list *fetches, struct error *error)
{
	return compile((struct request){ binary, site, spec, { 0 }, fetches, error, true });
}

void fetch_free(struct fetch *fetch)
{
	free(fetch->name);
	term_free(&fetch->term);
	buffer_free(&fetch->kernel);
}
