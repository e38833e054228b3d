/* One rule of the pipeline, as Make hands it to ov3d-step. Paths are relative to OUT, the current folder. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *target;
    const char *command; /* for bash; with `each`, it joins the shards */
    GStrv inputs;        /* the rule's prerequisites */
    char *digest;        /* if set, it stands for the outside files that the commands name */

    char *folder;      /* written with the target and part of it, as an index's shards are; or NULL */
    GStrv by_products; /* written too, but not missed if they are deleted */
    gboolean trained;  /* never replaced, only moved aside */

    char *each;  /* the command of shard {}; or NULL */
    char *parts; /* the folder that `each` writes in */
    int shards, jobs;

    gboolean launch; /* `command` goes to the launcher, as `each` always does */
    char *launcher;  /* NULL runs everything here */
    char *resources; /* a config file; or NULL */
    char *cache;     /* shared between runs; or NULL */

    char *kept;     /* where to move what may not be replaced */
    gboolean adopt; /* outputs without a record are an earlier version's */
    gboolean force, dry_run;
} OvStep;
