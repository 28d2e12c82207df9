/* A connection, with all that a script's actions share. */
#pragma once

#include <stdio.h>

#include "client/remote/remote.h"
#include "client/script/template.h"
#include "client/script/validator.h"

struct stage_options {
	struct remote_options remote;
	bool validates;
};

struct stage {
	struct remote remote;
	bool validates;
	FILE *out; /* for `print` */

	struct variables variables;
	struct validator validator;
	struct buffer reply;	/* what `expect` and `match` look at */
	struct buffer mismatch; /* after a failure, lines that show what was wanted and what came */
};

/* stage_close() follows even a failure. */
int stage_open(struct stage *stage, const struct stage_options *options, struct error *error);
void stage_close(struct stage *stage);

/* Writes untrusted bytes as one line. */
void stage_print(const struct stage *stage, struct scanner text);
