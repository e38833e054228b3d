/* What the header row of a boxes CSV says: where each column is, and its unit and convention. */
#pragma once

#include "base/error.h"

typedef enum {
    OV_CSV_SCENE,
    OV_CSV_CLASS,
    OV_CSV_X,
    OV_CSV_Y,
    OV_CSV_Z,
    OV_CSV_L,
    OV_CSV_W,
    OV_CSV_H,
    OV_CSV_YAW,
    OV_CSV_SCORE,
    OV_CSV_QX,
    OV_CSV_QY,
    OV_CSV_QZ,
    OV_CSV_QW,
    OV_CSV_COLUMNS
} OvCsvColumn;

extern const char *const ov_csv_column_names[OV_CSV_COLUMNS];

enum { OV_CSV_MAX_CLASS_FIELDS = 8 };

/* Our value is factor * the field + lift * h. */
typedef struct {
    int field; /* its place in a record, or -1 */
    double factor, lift;
    gboolean has_unit; /* the heading states one */
} OvCsvField;

typedef struct {
    OvCsvField column[OV_CSV_COLUMNS];
    int class_fields[OV_CSV_MAX_CLASS_FIELDS]; /* all that may hold the class, likeliest first */
    int n_class_fields;
} OvBoxesHeading;

/* Returns how many of the columns the fields (char *) name. */
int ov_boxes_heading_read(OvBoxesHeading *heading, const GPtrArray *fields);
/* Of a file without a header row. */
OvBoxesHeading ov_boxes_heading_standard(void);
/* Fails if a column that every box needs is absent. */
OV_CHECKED gboolean ov_boxes_heading_check(const OvBoxesHeading *heading, GError **error);
