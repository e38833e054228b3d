/* From the bytes of COCO's JSON to records, for coco_records.c. */
#pragma once

#include "formats/coco_records.h"

typedef struct {
    OvCocoVisitor visitor;
    void *context;
    size_t skipped; /* records of the section that came before the parser's first byte */
} OvCocoVisit;

typedef struct OvCocoParser OvCocoParser;

/* With `visit`, records are visited as they gather; without, they wait. `offset` is the first byte's place in
 * the file. */
OvCocoParser *ov_coco_parser_new(gboolean annotations, const OvCocoVisit *visit, size_t offset);
void ov_coco_parser_free(OvCocoParser *parser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvCocoParser, ov_coco_parser_free)

/* No bytes end the text. */
OV_CHECKED gboolean ov_coco_parser_feed(OvCocoParser *parser, const void *bytes, size_t size, GError **error);
/* How many bytes were fed since the last record began, to within one feed. */
size_t ov_coco_parser_record_bytes(const OvCocoParser *parser);
/* Visits the records that wait, and counts them as skipped for the next parser. */
OV_CHECKED gboolean ov_coco_parser_visit(OvCocoParser *parser, OvCocoVisit *visit, GError **error);
