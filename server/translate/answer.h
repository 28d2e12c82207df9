/* Answering running threads that ask for code, with no ptrace stop. */
#pragma once

struct translator;

/* Fills in the service of a translator whose memory has just been mapped. */
void answers_init(struct translator *translator);
