#include "tests/programs/cases.h"

static long destroyed;

struct guard {
	~guard()
	{
		destroyed++;
	}
};

static OPAQUE void fail()
{
	guard held;

	throw 40L;
}

static long throw_and_catch()
{
	try {
		fail();
	} catch (long value) {
		return value + destroyed;
	}
	return 0;
}

RUN_CASES(CASE(throw_and_catch))
