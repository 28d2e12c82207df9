#include "client/capture/wishes.h"

static int blame(const char *place, int status, const struct error *cause, struct error *error)
{
	return error_set(error, status, "probe '%.80s': %s", place, cause->text);
}

int wish_list_add(wish_list *wishes, const char *text, bool is_until, struct error *error)
{
	struct wish wish = { .is_until = is_until };
	int status = probe_spec_parse(&wish.spec, text, &wish.reason);

	if (status < 0)
		return blame(text, status, &wish.reason, error);
	if (is_until && wish.spec.values.count > 0)
		status = error_set(error, -EINVAL,
				   "--until takes a place with no values; give those to --probe");
	else if (!array_push(wishes, wish))
		status = error_no_memory(error);
	if (status < 0)
		probe_spec_free(&wish.spec);
	return status;
}

void wish_list_free(wish_list *wishes)
{
	array_for_each(wish, wishes)
		probe_spec_free(&wish->spec);
	array_free(wishes);
}

static void note_refusal(struct wish *wish, int status, const struct error *cause)
{
	if (wish->refusal == 0 || status == -ENOTSUP ||
	    (wish->refusal == -ENOENT && status != -ENOENT))
		wish->refusal = blame(wish->spec.place, status, cause, &wish->reason);
}

/* An address belongs to one file, and only the program's can be meant. */
int binding_create(struct wish *wish, struct image *image, addr_t bias, bool is_program,
		   const char *source_folder, struct binding **result, struct error *error)
{
	struct binding *binding;
	struct error cause;
	int status;

	*result = NULL;
	if (!is_program && (wish->is_in_program || wish->spec.kind == PLACE_ADDRESS))
		return 0;
	if (!(binding = calloc(1, sizeof(*binding))))
		return error_no_memory(error);
	*binding = (struct binding){ .wish = wish, .image = image };
	status = binary_open(&binding->binary, &image->module, &cause);
	binding->binary.bias = bias;
	binding->binary.is_program = is_program;
	binding->binary.wants_no_advice = !is_program;
	binding->binary.source_folder = source_folder;
	status = status ? -ENOENT
			: probe_compile(&binding->probe, &binding->binary, &wish->spec, &cause);
	if (is_program)
		wish->is_in_program = status != -ENOENT;
	if (status == 0) {
		wish->was_found = true;
		*result = binding;
		return 0;
	}
	binding_free(binding);
	note_refusal(wish, status, &cause);
	return wish->is_in_program ? blame(wish->spec.place, status, &cause, error) : 0;
}

void binding_free(struct binding *binding)
{
	probe_free(&binding->probe);
	binary_close(&binding->binary);
	free(binding);
}
