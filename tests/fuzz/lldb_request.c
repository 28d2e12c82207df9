/* The JSON of a jLLDBTrace packet. */
#include "server/packets/lldb_request.h"

#include "tests/fuzz/fuzz.h"

static bool is_within(struct scanner part, struct scanner whole)
{
	return scan_end(&part) || (part.next >= whole.next && part.end <= whole.end);
}

FUZZ_TARGET(lldb_request)
{
	struct error error = { "" };
	struct lldb_request request;

	fuzz_check(lldb_request_parse(input, &request, &error) == 0 || error.text[0]);
	fuzz_check(is_within(request.type, input) && is_within(request.kind, input));
	array_for_each(tid, &request.tids)
		fuzz_check(*tid > 0 && request.has_tids);
	array_free(&request.tids);
}
