#include "base/log.h"

#include <stdio.h>
#include <unistd.h>

#define BAR "########################"
#define ERASE_LINE "\r\033[K"
#define REDRAW_US (G_USEC_PER_SEC / 5)
#define LOG_LINE_US (60 * G_USEC_PER_SEC)

struct OvProgress {
    char *what;
    size_t total, done;
    gint64 started_us, shown_us;
    gboolean terminal;
};

static GMutex lock;
static gboolean is_quiet, bar_is_shown;

void ov_log_set_quiet(gboolean quiet)
{
    is_quiet = quiet;
}

gboolean ov_log_is_quiet(void)
{
    return is_quiet;
}

static void erase_bar(void)
{
    if (bar_is_shown)
        fputs(ERASE_LINE, stderr);
    bar_is_shown = FALSE;
}

static void say(const char *format, va_list args)
{
    g_autofree char *message = g_strdup_vprintf(format, args);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    /* Messages quote users' text, which must not break the line or drive the terminal. */
    for (char *c = message; *c; c++)
        if (g_ascii_iscntrl(*c))
            *c = ' ';
    erase_bar();
    fprintf(stderr, "%s: %s\n", g_get_prgname() ? g_get_prgname() : "ov3d", message);
}

void ov_note(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (!is_quiet)
        say(format, args);
    va_end(args);
}

void ov_warn(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    say(format, args);
    va_end(args);
}

OvProgress *ov_progress_new(const char *what, size_t total)
{
    gint64 now = g_get_monotonic_time();
    OvProgress progress = {g_strdup(what), total, 0, now, now, isatty(STDERR_FILENO)};

    return g_memdup2(&progress, sizeof progress);
}

void ov_progress_add(OvProgress *progress, size_t done)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    gint64 now = g_get_monotonic_time();

    progress->done = MIN(progress->done + done, progress->total);
    if (is_quiet || !progress->done ||
        now - progress->shown_us < (progress->terminal ? REDRAW_US : LOG_LINE_US))
        return;

    double share = (double)progress->done / (double)progress->total;
    long left_s = (long)((double)(now - progress->started_us) / G_USEC_PER_SEC * (1 - share) / share);
    int width = sizeof BAR - 1;

    erase_bar();
    fprintf(stderr, "%s: %s [%-*.*s] %zu/%zu, %ld:%02ld:%02ld left%s", g_get_prgname(), progress->what, width,
            (int)(share * width), BAR, progress->done, progress->total, left_s / 3600, left_s / 60 % 60,
            left_s % 60, progress->terminal ? "" : "\n");
    bar_is_shown = progress->terminal;
    progress->shown_us = now;
}

void ov_progress_free(OvProgress *progress)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    erase_bar();
    g_free(progress->what);
    g_free(progress);
}
