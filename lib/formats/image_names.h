/* Tells which frame another program means by an image's file name.
 *
 * Two paths name one image if, less their extensions, one is the other's tail in whole folders. So an index
 * made with absolute paths, or from further down the tree, still fits, and another scan's "12.jpg" does not.
 */
#pragma once

#include "store/scenes.h"

enum { OV_IMAGE_UNKNOWN = -1, OV_IMAGE_AMBIGUOUS = -2 };

typedef struct OvImageNames OvImageNames;

OvImageNames *ov_image_names_new(void);
void ov_image_names_free(OvImageNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvImageNames, ov_image_names_free)

/* One id may have several paths. */
void ov_image_names_add(OvImageNames *names, const char *path, int id);
/* Adds each name that a frame goes by: its path, and its scene's and own names with and without folders. */
void ov_image_names_add_frame(OvImageNames *names, const OvProtocol *protocol, const OvScene *scene,
                              const OvFrame *frame, int id);
/* The id, or one of the two values above. */
int ov_image_names_find(const OvImageNames *names, const char *path);
