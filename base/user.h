/* Names of users and groups. A static build cannot load the name service, so it has numbers only.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct user_name {
	char text[64];
};

/* The name, or else the number. */
struct user_name user_name(uid_t user);
struct user_name user_group_name(gid_t group);

/* `text` is a number or a name. */
bool user_find(const char *text, uid_t *user);
