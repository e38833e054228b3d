/* Self-contained pages: markup, data and scripts in one file. The sources are in web/. */
#pragma once

#include "base/tree.h"

#include <stdio.h>

typedef enum { OV_PAGE_SCENES, OV_PAGE_REPORT } OvPageKind;

void ov_html_begin(FILE *stream, OvPageKind kind);
/* Adds a tree that the page's script finds with readData(id). No string in it can end its element. */
void ov_html_put_data(FILE *stream, const char *id, const json_t *tree);
void ov_html_end(FILE *stream, OvPageKind kind);
