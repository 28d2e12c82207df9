#include "base/text.h"
#include "tests/unit/unit.h"

TEST(only_printable_utf8_passes)
{
	static const char *const cases[][2] = {
		{ "é € 😀", "é € 😀" },
		{ "\n\x1b\x7f", "\\x0a\\x1b\\x7f" },
		{ "\xc2\x9b", "\\xc2\\x9b" },	       /* a C1 control */
		{ "\xc0\xaf", "\\xc0\\xaf" },	       /* overlong */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" }, /* a surrogate */
		{ "\xef\xbf\xbf", "\\xef\\xbf\\xbf" }, /* not a character in XML */
		{ "\xe2\x82", "\\xe2\\x82" },	       /* cut short */
	};
	struct buffer out = { 0 };

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		text_add_printable(&out, cases[i][0], strlen(cases[i][0]));
		assert_buffer_and_free(&out, cases[i][1]);
	}
}

TEST(markup_stays_text)
{
	struct buffer out = { 0 };

	text_add_xml(&out, "<a b=\"&\">'\1");
	assert_buffer_and_free(&out, "&#60;a b=&#34;&#38;&#34;&#62;&#39;\\x01");
}

TEST(shell_words_are_quoted)
{
	struct buffer out = { 0 };

	text_add_shell_word(&out, "it's $x");
	text_add_shell_word(&out, "");
	assert_buffer_and_free(&out, "'it'\\''s $x'''");
}

RUN_TESTS(cmocka_unit_test(only_printable_utf8_passes), cmocka_unit_test(markup_stays_text),
	  cmocka_unit_test(shell_words_are_quoted))
