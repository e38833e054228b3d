/* The classes that a discovery tool works with, and what is known of their sizes and supports. */
#pragma once

#include "store/vocab.h"

/* The vocabulary at `path`; with NULL, the `found` names as novel classes, completed from the shipped table.
 * With no_sizes, every typical size is forgotten. */
OV_CHECKED OvVocab *ov_discover_classes_read(const char *path, const OvNames *found, const char *found_path,
                                             gboolean no_sizes, GError **error);

/* For each of `found`, its class in the vocabulary or -1. Free with g_free(). */
int *ov_discover_classes_map(const OvVocab *vocab, const OvNames *found);

/* No scenes yet, and the vocabulary's classes. */
OvBoxes *ov_discover_classes_new_boxes(const OvVocab *vocab, const OvProtocol *protocol);
