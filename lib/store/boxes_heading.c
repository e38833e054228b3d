#include "store/boxes_heading.h"

#include <string.h>

#define DEGREE_SIGN "\u00b0"
#define MAX_HEADING_BYTES 64

const char *const ov_csv_column_names[OV_CSV_COLUMNS] = {"scene", "class", "x",     "y",  "z",  "l",  "w",
                                                         "h",     "yaw",   "score", "qx", "qy", "qz", "qw"};

/* Each column's names, without their modifiers and with no marks between words. An earlier one wins. */
static const char *const SPELLINGS[OV_CSV_COLUMNS] = {
    " scene scenename sceneid scan scanname scanid ",
    (" class label category classname labelname categoryname cls classlabel objectclass type objecttype "
     "name objectname object classid labelid categoryid "),
    " x cx xcenter centerx xcentre centrex positionx posx ",
    " y cy ycenter centery ycentre centrey positiony posy ",
    " z cz zcenter centerz zcentre centrez positionz posz ",
    " l length dx sizex xsize ",
    " w width dy sizey ysize ",
    " h height dz sizez zsize ",
    " yaw heading ",
    " score confidence conf scores confidencescore probability prob ",
    " qx ",
    " qy ",
    " qz ",
    " qw "};

/* Words that may stand beside the names of the columns `first` to `last`. */
static const struct {
    const char *words;
    OvCsvColumn first, last;
    double factor, lift;
    gboolean is_unit;
} MODIFIERS[] = {{" m metres meters ", OV_CSV_X, OV_CSV_H, 1, 0, TRUE},
                 {" cm ", OV_CSV_X, OV_CSV_H, 0.01, 0, TRUE},
                 {" mm ", OV_CSV_X, OV_CSV_H, 0.001, 0, TRUE},
                 {" ft feet ", OV_CSV_X, OV_CSV_H, 0.3048, 0, TRUE},
                 {" inch inches ", OV_CSV_X, OV_CSV_H, 0.0254, 0, TRUE},
                 {" half ", OV_CSV_L, OV_CSV_H, 2, 0, FALSE},
                 {" bottom ", OV_CSV_X, OV_CSV_Z, 1, 0.5, FALSE},
                 {" top ", OV_CSV_X, OV_CSV_Z, 1, -0.5, FALSE},
                 {" rad radians ", OV_CSV_YAW, OV_CSV_YAW, 1, 0, TRUE},
                 {" deg degrees " DEGREE_SIGN " ", OV_CSV_YAW, OV_CSV_YAW, G_PI / 180, 0, TRUE},
                 {" cw clockwise ", OV_CSV_YAW, OV_CSV_YAW, -1, 0, FALSE},
                 {" ccw ", OV_CSV_YAW, OV_CSV_YAW, 1, 0, FALSE},
                 {" % percent ", OV_CSV_SCORE, OV_CSV_SCORE, 0.01, 0, TRUE}};

/* Where the word is in a list that has a space on both sides of each, or -1. */
static int find_word(const char *list, const char *word)
{
    g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);
    const char *found = strstr(list, spaced);

    return found ? (int)(found - list) : -1;
}

static gboolean apply_modifier(OvCsvField *field, OvCsvColumn column, const char *word)
{
    for (size_t i = 0; i < G_N_ELEMENTS(MODIFIERS); i++) {
        if (column >= MODIFIERS[i].first && column <= MODIFIERS[i].last &&
            find_word(MODIFIERS[i].words, word) >= 0) {
            field->factor *= MODIFIERS[i].factor;
            field->lift += MODIFIERS[i].lift;
            field->has_unit |= MODIFIERS[i].is_unit;
            return TRUE;
        }
    }
    return FALSE;
}

/* How unusual a name for the column the words are, from 0; or -1 if they are none. */
static int rank_as(OvCsvField *field, OvCsvColumn column, char *const *words)
{
    g_autoptr(GString) name = g_string_new(NULL);

    for (; *words; words++)
        if (!apply_modifier(field, column, *words))
            g_string_append(name, *words);
    return find_word(SPELLINGS[column], name->str);
}

static void add_class_field(OvBoxesHeading *heading, int *ranks, int field, int rank)
{
    if (heading->n_class_fields == OV_CSV_MAX_CLASS_FIELDS)
        return;

    int at = heading->n_class_fields++;

    for (; at > 0 && ranks[at - 1] > rank; at--) {
        ranks[at] = ranks[at - 1];
        heading->class_fields[at] = heading->class_fields[at - 1];
    }
    ranks[at] = rank;
    heading->class_fields[at] = field;
}

int ov_boxes_heading_read(OvBoxesHeading *heading, const GPtrArray *fields)
{
    int ranks[OV_CSV_COLUMNS] = {0}, class_ranks[OV_CSV_MAX_CLASS_FIELDS] = {0}, named = 0;

    heading->n_class_fields = 0;
    for (OvCsvColumn c = 0; c < OV_CSV_COLUMNS; c++)
        heading->column[c] = (OvCsvField){.field = -1, .factor = 1};
    for (guint i = 0; i < fields->len; i++) {
        if (!*(char *)fields->pdata[i] || strlen(fields->pdata[i]) > MAX_HEADING_BYTES)
            continue;

        g_autofree char *lower = g_ascii_strdown(fields->pdata[i], -1);
        g_auto(GStrv) words = g_strsplit_set(lower, " _-./()[]#", -1);

        for (OvCsvColumn c = 0; c < OV_CSV_COLUMNS; c++) {
            OvCsvField field = {.field = (int)i, .factor = 1};
            const int rank = rank_as(&field, c, words);

            if (rank >= 0 && c == OV_CSV_CLASS)
                add_class_field(heading, class_ranks, (int)i, rank);
            if (rank >= 0 && (heading->column[c].field < 0 || rank < ranks[c])) {
                named += heading->column[c].field < 0;
                heading->column[c] = field;
                ranks[c] = rank;
            }
        }
    }
    return named;
}

OvBoxesHeading ov_boxes_heading_standard(void)
{
    OvBoxesHeading heading = {.class_fields = {OV_CSV_CLASS}, .n_class_fields = 1};

    for (OvCsvColumn c = 0; c < OV_CSV_COLUMNS; c++)
        heading.column[c] = (OvCsvField){.field = c <= OV_CSV_SCORE ? (int)c : -1, .factor = 1};
    return heading;
}

gboolean ov_boxes_heading_check(const OvBoxesHeading *heading, GError **error)
{
    gboolean rotated = FALSE;

    for (OvCsvColumn c = OV_CSV_QX; c <= OV_CSV_QW; c++)
        rotated |= heading->column[c].field >= 0;
    for (OvCsvColumn c = 0; c < OV_CSV_COLUMNS; c++) {
        const gboolean needed = c >= OV_CSV_QX    ? rotated
                                : c == OV_CSV_YAW ? !rotated
                                                  : c != OV_CSV_CLASS && c != OV_CSV_SCORE;

        if (needed && heading->column[c].field < 0)
            return ov_fail(error, "expected a column '%s', found none", ov_csv_column_names[c]);
    }
    return TRUE;
}
