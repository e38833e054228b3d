/* The PLY parser, as the readers of files and of streams share it. */
#pragma once

#include "formats/number.h"
#include "formats/ply.h"

#define UP_COMMENT "comment up +z"

enum { MAX_HEADER_BYTES = 1 << 16, MAX_ELEMENTS = 16, MAX_PROPERTIES = 256 };
enum { N_TYPES = OV_FLOAT64 + 1, NO_TYPE = -1 };
enum { X, Y, Z, RED, GREEN, BLUE, N_ROLES };
typedef enum { ASCII, LITTLE, BIG } Encoding;

typedef struct {
    int type, count_type; /* count_type is NO_TYPE unless it is a list */
    size_t offset;        /* in a binary row without lists */
} Property;

typedef struct {
    size_t count, row_size;
    gboolean is_vertex, has_lists;
    Property properties[MAX_PROPERTIES];
    int n_properties;
    int role[N_ROLES]; /* the property that has it, or -1 */
    int name[N_ROLES]; /* and its place in NAMES */
} Element;

typedef struct {
    const char *at, *end; /* *end is NUL */
    Encoding encoding;
    Element elements[MAX_ELEMENTS];
    int n_elements;
    gboolean z_is_up;
} Ply;

/* Each reads from ply->at on, and moves it. The header fills a `ply` that is otherwise zero. */
OV_CHECKED gboolean ov_ply_parse_header(Ply *ply, GError **error);
OV_CHECKED gboolean ov_ply_parse_data(OvCloud **points, Ply *ply, GError **error);
/* FALSE unless the row is whole. */
gboolean ov_ply_skip_row(Ply *ply, const Element *element);
