#include "tests/unit/unit.h"

#include "arch/x86/decode.h"
#include "protocol/codec.h"

enum {
	ADDRESS = 0x1000
};

static struct insn decode(bool is_64bit, const char *hex)
{
	uint8_t code[INSN_MAX_SIZE];
	size_t size = strlen(hex) / 2;
	struct insn insn;

	assert_true(hex_decode(code, hex, size));
	assert_false((is_64bit ? x86_decode_64 : x86_decode_32)(code, size - 1, ADDRESS, &insn));
	assert_true((is_64bit ? x86_decode_64 : x86_decode_32)(code, size, ADDRESS, &insn));
	assert_int_equal(insn_end(&insn), ADDRESS + size);
	return insn;
}

TEST(kinds_and_targets)
{
	static const struct {
		const char *hex;
		enum insn_kind kind;
		addr_t target;
	} cases[] = {
		{ "f30f1efa", INSN_PLAIN, 0 },			    /* endbr */
		{ "c7f800000000", INSN_PLAIN, 0 },		    /* xbegin */
		{ "8b0510000000", INSN_PLAIN, 0 },		    /* mov, relative to rip */
		{ "62f17c481000", INSN_PLAIN, 0 },		    /* vmovups zmm */
		{ "74fe", INSN_CONDITIONAL, ADDRESS },		    /* je */
		{ "0f8510000000", INSN_CONDITIONAL, ADDRESS + 22 }, /* jne */
		{ "e201", INSN_CONDITIONAL, ADDRESS + 3 },	    /* loop */
		{ "e301", INSN_CONDITIONAL, ADDRESS + 3 },	    /* jrcxz */
		{ "eb00", INSN_JUMP, ADDRESS + 2 },
		{ "e8fbffffff", INSN_CALL, ADDRESS },
		{ "3effe0", INSN_INDIRECT_JUMP, 0 }, /* notrack */
		{ "ff1500000000", INSN_INDIRECT_CALL, 0 },
		{ "f3c3", INSN_RETURN, 0 },
		{ "c20800", INSN_RETURN, 0 },
		{ "0f05", INSN_SYSCALL, 0 },
		{ "0f34", INSN_SYSCALL, 0 }, /* sysenter */
		{ "cd80", INSN_SYSCALL, 0 },
		{ "cd03", INSN_FAR, 0 },
		{ "cc", INSN_FAR, 0 },
		{ "cf", INSN_FAR, 0 },	 /* iret */
		{ "cb", INSN_FAR, 0 },	 /* ret */
		{ "ff18", INSN_FAR, 0 }, /* call */
		{ "ff28", INSN_FAR, 0 }, /* jmp */
	};

	for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
		struct insn insn = decode(i % 2, cases[i / 2].hex);

		assert_int_equal(insn.kind, cases[i / 2].kind);
		assert_int_equal(insn.target, cases[i / 2].target);
	}
}

TEST(modes_differ)
{
	assert_int_equal(decode(true, "e9fbdfffff").target, -0x1000);
	assert_int_equal(decode(false, "e9fbdfffff").target, 0xfffff000);
	assert_int_equal(decode(false, "66e9fcdf").target, 0xf000);
	assert_int_equal(decode(false, "ea000000002300").kind, INSN_FAR);
}

TEST(what_stepping_must_know)
{
	assert_true(decode(true, "9c").pushes_flags);
	assert_true(decode(true, "669c").pushes_flags);
	assert_true(decode(false, "9c").pushes_flags);
	assert_false(decode(true, "9d").pushes_flags);
}

RUN_TESTS(cmocka_unit_test(kinds_and_targets), cmocka_unit_test(modes_differ),
	  cmocka_unit_test(what_stepping_must_know))
