/* Built twice, with different values of ANSWER. */
#ifndef ANSWER
#define ANSWER 0
#endif

long answer(void)
{
	return ANSWER;
}
