#include "config.h"

#include "base/user.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>

#include "base/number.h"

#ifdef STATIC_STUB
#define LOOK_UP(function, key) ((void)(key), NULL)
#else
#define LOOK_UP(function, key) function(key)
#endif

static struct user_name name_or_number(const char *known, unsigned number)
{
	struct user_name name;

	if (known)
		snprintf(name.text, sizeof(name.text), "%s", known);
	else
		snprintf(name.text, sizeof(name.text), "%u", number);
	return name;
}

struct user_name user_name(uid_t user)
{
	const struct passwd *entry = LOOK_UP(getpwuid, user);

	return name_or_number(entry ? entry->pw_name : NULL, user);
}

struct user_name user_group_name(gid_t group)
{
	const struct group *entry = LOOK_UP(getgrgid, group);

	return name_or_number(entry ? entry->gr_name : NULL, group);
}

bool user_find(const char *text, uid_t *user)
{
	const struct passwd *entry;
	uint64_t number;

	if (number_parse(text, UINT32_MAX - 1, &number)) {
		*user = (uid_t)number;
		return true;
	}
	entry = LOOK_UP(getpwnam, text);
	if (entry)
		*user = entry->pw_uid;
	return entry != NULL;
}
