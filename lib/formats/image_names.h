/* Tells which frame another program means by an image's file name.
 *
 * Two paths name one image if, less their extensions, one is the other's tail in whole folders. So an index
 * made with absolute paths, or from further down the tree, still fits, and another scan's "12.jpg" does not.
 */
#pragma once

#include <glib.h>

enum { OV_IMAGE_UNKNOWN = -1, OV_IMAGE_AMBIGUOUS = -2 };

typedef struct OvImageNames OvImageNames;

OvImageNames *ov_image_names_new(void);
void ov_image_names_free(OvImageNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvImageNames, ov_image_names_free)

/* One id may have several paths. */
void ov_image_names_add(OvImageNames *names, const char *path, int id);
/* The id, or one of the two values above. */
int ov_image_names_find(const OvImageNames *names, const char *path);
