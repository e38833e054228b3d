#include "eval/compare.h"

#include "eval/summary.h"

#include <math.h>

enum { AP, AR, METRICS, DECIMALS = 2 };

static const char *const METRIC_NAMES[METRICS] = {"AP", "AR"};

/* A class or a mean, as each result scores it at each IoU. */
typedef struct {
    const char *name, *kind;
    OvScore *scores; /* (n_results, n_ious) */
} Subject;

static void clear_subject(void *subject)
{
    g_free(((Subject *)subject)->scores);
}

static const OvTruth *truth_at(const OvComparison *comparison, size_t iou)
{
    return comparison->scores[iou]->matching->truth;
}

/* The mean of `group`, or with NULL the class. It is left out if no result has a score for it. */
static void add_subject(GArray *subjects, const OvComparison *comparison, const OvNamedGroup *group,
                        size_t class_id)
{
    const OvTruth *truth = truth_at(comparison, 0);
    const size_t n = comparison->n_results * comparison->n_ious;
    Subject subject = {group ? group->name : truth->boxes->classes->name[class_id],
                       group ? "" : ov_class_kind(truth, class_id), g_new(OvScore, n)};
    gboolean scored = FALSE;

    for (size_t i = 0; i < n; i++) {
        subject.scores[i] = group ? ov_scores_mean(comparison->scores[i], group->group)
                                  : comparison->scores[i]->classes[class_id];
        scored |= !isnan(subject.scores[i].ap);
    }
    if (scored)
        g_array_append_val(subjects, subject);
    else
        clear_subject(&subject);
}

static GArray *subjects_new(void)
{
    GArray *subjects = g_array_new(FALSE, FALSE, sizeof(Subject));

    g_array_set_clear_func(subjects, clear_subject);
    return subjects;
}

/* With --only, the mean of all classes would repeat the one group's. */
static void add_means(GArray *subjects, const OvComparison *comparison)
{
    const OvPick only = truth_at(comparison, 0)->pick;

    for (const OvNamedGroup *named = ov_main_groups; named < ov_main_groups + OV_MAIN_GROUPS; named++)
        if (only == OV_PICK_ALL || only == named->group.pick)
            add_subject(subjects, comparison, named, 0);
}

static void add_headings(OvTable *table, const OvComparison *comparison, const char *prefix)
{
    for (size_t iou = 0; iou < comparison->n_ious; iou++)
        for (int metric = 0; metric < METRICS; metric++)
            ov_table_add_heading(table, "%s%s%s%.3g", prefix, *prefix ? " " : "", METRIC_NAMES[metric],
                                 100 * truth_at(comparison, iou)->options.iou);
}

static double percent(OvScore score, int metric)
{
    return 100 * (metric == AP ? score.ap : score.ar);
}

/* A figure is bold if, as printed, it beats another result's and none beats it. */
static void add_figures(OvTable *table, const OvComparison *comparison, const Subject *subject, size_t result)
{
    const double steps = pow(10, DECIMALS);

    for (size_t iou = 0; iou < comparison->n_ious; iou++)
        for (int metric = 0; metric < METRICS; metric++) {
            const double own = percent(subject->scores[result * comparison->n_ious + iou], metric);
            gboolean beats = FALSE, beaten = FALSE;

            for (size_t r = 0; r < comparison->n_results; r++) {
                const double other = percent(subject->scores[r * comparison->n_ious + iou], metric);

                beats |= rint(steps * own) > rint(steps * other);
                beaten |= rint(steps * own) < rint(steps * other);
            }
            ov_table_add_figure(table, own, DECIMALS, beats && !beaten);
        }
}

/* One line, or one for each result where they differ. */
static void add_protocols(OvTable *table, const OvComparison *comparison)
{
    g_autoptr(GString) ious = g_string_new(NULL);
    g_auto(GStrv) lines = g_new0(char *, comparison->n_results + 1);
    gboolean same = TRUE;

    for (size_t iou = 0; iou < comparison->n_ious; iou++)
        g_string_append_printf(ious, "%s%g", iou ? ", " : "", truth_at(comparison, iou)->options.iou);
    for (size_t r = 0; r < comparison->n_results; r++) {
        lines[r] = ov_matching_describe_at(comparison->scores[r * comparison->n_ious]->matching, ious->str);
        same &= g_str_equal(lines[r], lines[0]);
    }
    for (size_t r = 0; r < (same ? 1 : comparison->n_results); r++)
        g_ptr_array_add(table->notes, g_strdup_printf("protocol%s%s: %s", same ? "" : " of ",
                                                      same ? "" : comparison->names[r], lines[r]));
}

OvTable *ov_table_of_results(const OvComparison *comparison)
{
    g_autoptr(GArray) means = subjects_new();
    OvTable *table = ov_table_new(1);

    add_means(means, comparison);
    ov_table_add_heading(table, "result");
    for (guint m = 0; m < means->len; m++)
        add_headings(table, comparison, g_array_index(means, Subject, m).name);
    for (size_t r = 0; r < comparison->n_results; r++) {
        ov_table_add_name(table, comparison->names[r]);
        for (guint m = 0; m < means->len; m++)
            add_figures(table, comparison, &g_array_index(means, Subject, m), r);
    }
    add_protocols(table, comparison);
    return table;
}

OvTable *ov_table_of_classes(const OvComparison *comparison)
{
    const gboolean kinds = truth_at(comparison, 0)->vocab != NULL;
    g_autoptr(GArray) subjects = subjects_new();
    OvTable *table = ov_table_new(kinds ? 2 : 1);

    for (size_t class_id = 0; class_id < comparison->scores[0]->n_classes; class_id++)
        add_subject(subjects, comparison, NULL, class_id);
    table->rule_before = 1 + subjects->len;
    add_means(subjects, comparison);
    ov_table_add_heading(table, "class");
    if (kinds)
        ov_table_add_heading(table, "kind");
    for (size_t r = 0; r < comparison->n_results; r++)
        add_headings(table, comparison, comparison->n_results > 1 ? comparison->names[r] : "");
    for (guint s = 0; s < subjects->len; s++) {
        const Subject *subject = &g_array_index(subjects, Subject, s);

        ov_table_add_name(table, subject->name);
        if (kinds)
            ov_table_add_name(table, subject->kind);
        for (size_t r = 0; r < comparison->n_results; r++)
            add_figures(table, comparison, subject, r);
    }
    add_protocols(table, comparison);
    return table;
}
