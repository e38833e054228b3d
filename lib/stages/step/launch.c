#include "stages/step/launch.h"

#include "base/config.h"
#include "base/folder.h"
#include "base/log.h"
#include "stages/step/command.h"
#include "stages/step/outputs.h"

#include <errno.h>
#include <omp.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static sigset_t held;
static int received;

void ov_launch_hold_signals(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action;

    sigemptyset(&held);
    sigaddset(&held, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
        if (sigaction(fatal[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, fatal[i]);
    sigprocmask(SIG_BLOCK, &held, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* so that what a stopped shell leaves running can be waited for */
}

void ov_launch_release_signals(void)
{
    if (received)
        raise(received);
    sigprocmask(SIG_UNBLOCK, &held, NULL);
}

/* The launcher gets the log's name, the command, and in RESOURCES what CONFIG asks for the command's tool. */
static char *through_launcher(const OvStep *step, const char *command, const char *name, GError **error)
{
    g_autoptr(GPtrArray) configs = g_ptr_array_new();
    g_autofree char *tool = g_strndup(command, strcspn(command, " "));

    if (step->resources)
        g_ptr_array_add(configs, step->resources);

    g_autofree char *resources = ov_config_resources(configs, tool, error);
    g_autofree char *launcher = g_shell_quote(step->launcher), *flat = g_strdelimit(g_strdup(name), "/", '-');

    if (!resources)
        return NULL;
    g_setenv("RESOURCES", g_strchomp(resources), TRUE);
    return g_strdup_printf("exec %s logs/%s.log %s", launcher, flat, command);
}

/* `name` is NULL for a command that always runs here. */
static gboolean start(pid_t *child, const OvStep *step, const char *command, const char *name, GError **error)
{
    g_autofree char *line =
        name && step->launcher ? through_launcher(step, command, name, error) : g_strdup(command);
    char *argv[] = {"bash", "-o", "pipefail", "-c", line, NULL};
    posix_spawnattr_t attributes;
    sigset_t none;

    if (!line)
        return FALSE;
    if (!ov_log_is_quiet())
        ov_command_show(command);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    errno = posix_spawnp(child, argv[0], NULL, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    return errno == 0 || ov_fail_errno(error, argv[0]);
}

/* Waits until one of the n children ends, sets its entry to 0, and returns its position. */
static int await_one(gboolean *succeeded, pid_t *children, int n)
{
    for (int status;;) {
        const pid_t ended = waitpid(-1, &status, WNOHANG);

        for (int i = 0; ended > 0 && i < n; i++)
            if (children[i] == ended) {
                children[i] = 0;
                *succeeded = status == 0;
                if (WIFSIGNALED(status) && !received)
                    fprintf(stderr, "ov3d: a command was ended by a signal: %s\n",
                            g_strsignal(WTERMSIG(status)));
                return i;
            }

        const int number = ended > 0 ? SIGCHLD : sigwaitinfo(&held, NULL);

        if (number > 0 && number != SIGCHLD && !received) {
            received = number;
            for (int i = 0; number == SIGTERM && i < n;
                 i++) /* a terminal's signals reach them by themselves */
                if (children[i])
                    kill(children[i], number);
        }
    }
}

gboolean ov_launch_command(const OvStep *step, GError **error)
{
    gboolean succeeded = FALSE;
    pid_t child;

    if (received || !start(&child, step, step->command, step->launch ? step->target : NULL, error))
        return FALSE;
    await_one(&succeeded, &child, 1);
    while (received && !succeeded && wait(NULL) > 0)
        ;
    return succeeded;
}

/* An empty file in the shards' folder says that the folder, or one shard, belongs to this key. */
static char *marker(const OvStep *step, const char *key, int shard)
{
    return g_strdup_printf("%s/.ov3d-%s%.0d", step->parts, key, shard + 1);
}

static gboolean is_marked(const OvStep *step, const char *key, int shard)
{
    g_autofree char *path = marker(step, key, shard);

    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static gboolean mark(const OvStep *step, const char *key, int shard, GError **error)
{
    g_autofree char *path = marker(step, key, shard);

    return ov_make_parents(path, error) && ov_touch(path, error);
}

static gboolean prepare_folder(const OvStep *step, const char *key, GError **error)
{
    if (is_marked(step, key, -1))
        return TRUE;
    if (step->trained && g_file_test(step->parts, G_FILE_TEST_EXISTS) &&
        !ov_move_aside(step->parts, step, "is from unfinished training with other inputs or settings", error))
        return FALSE;
    ov_folder_remove(step->parts);
    return mark(step, key, -1, error);
}

static gboolean start_shard(pid_t *child, const OvStep *step, int shard, GError **error)
{
    /* Shards share this machine's cores. A launcher's job has its own, and 0 threads means all of those. */
    const int threads = step->launcher ? 0 : MAX(omp_get_max_threads() / MIN(step->jobs, step->shards), 1);
    g_autofree char *number = g_strdup_printf("%d", shard),
                    *name = g_strconcat(step->target, "-", number, NULL);
    g_autofree char *own = ov_command_for_shard(step->each, number);
    g_autofree char *command = g_strdup_printf("%s --threads %d", own, threads);

    return start(child, step, command, name, error);
}

gboolean ov_launch_shards(const OvStep *step, const char *key, GError **error)
{
    g_autofree pid_t *children = g_new0(pid_t, (size_t)step->shards);
    gboolean ok = prepare_folder(step, key, error);

    for (int next = 0, running = 0; running > 0 || (ok && !received && next < step->shards);) {
        if (ok && !received && next < step->shards && running < step->jobs) {
            if (!is_marked(step, key, next))
                running += ok = start_shard(&children[next], step, next, error);
            next++;
        } else {
            gboolean succeeded = FALSE;
            const int shard = await_one(&succeeded, children, next);

            running--;
            ok = succeeded && mark(step, key, shard, ok ? error : NULL) && ok;
        }
    }
    return ok && !received;
}
