/* Reads the user names, group names and ACLs of queues.yaml. */
#include <ctype.h>

#include "base/text.h"
#include "conf/yunikorn/yunikorn.h"

static bool is_name(const char *name, const char *punctuation, bool may_end_in_dollar)
{
    if (!isalpha((unsigned char)*name) && *name != '_')
        return false;
    while (isalnum((unsigned char)*name) || (*name && strchr(punctuation, *name)))
        name++;
    return !*name || (may_end_in_dollar && text_equal(name, "$"));
}

bool yunikorn_is_user(const char *name)
{
    return is_name(name, ":#/_.@-", true);
}

bool yunikorn_is_group(const char *name)
{
    return is_name(name, ":_.-", false);
}

/* YuniKorn allows fewer characters in ACLs than in limits. monoq adds only the colon, without which
 * no service account or system group could be named. */
static void read_list(struct faults *faults, const struct tree *at, char *list, bool of_groups,
                      struct acl *acl)
{
    if (text_equal(list, ANYONE)) {
        acl->everyone = true;
        return;
    }
    for (const char *name = NULL; (name = strsep(&list, ","));) {
        if (of_groups ? is_name(name, ":_-", false) : is_name(name, ":_.@-", true))
            atoms_add(of_groups ? &acl->groups : &acl->users, name);
        else if (*name)
            fault_warn(faults, at, "\"%.64s\" is dropped, as YuniKorn drops it; %s", name,
                       text_equal(name, ANYONE) ? "a star counts only when it is the whole list"
                                                : "correct or remove the name");
    }
}

void yunikorn_read_acl(struct faults *faults, const struct tree *at, struct acl *acl)
{
    SCOPED_TEXT char *users = xstrdup(value_text(faults, at));
    if (!users)
        return;
    char *groups = strchr(users, ' ');
    if (groups && strchr(groups + 1, ' ')) {
        fault(faults, at, "\"%.100s\" has more than one space; write \"user1,user2 group1,group2\"",
              users);
        return;
    }
    if (groups)
        *groups++ = '\0';
    read_list(faults, at, users, false, acl);
    read_list(faults, at, groups, true, acl);
}
