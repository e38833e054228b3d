/* A bounding volume hierarchy: finds the boxes that may overlap a given one, without visiting the rest. */
#pragma once

#include "geom/iou.h"

typedef struct {
    OvPrism *prisms; /* (n), in the boxes' order */
    size_t n;
    struct OvBoxTreeNode *nodes;
} OvBoxTree;

OvBoxTree *ov_box_tree_new(const OvBox *boxes, size_t n);
void ov_box_tree_free(OvBoxTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvBoxTree, ov_box_tree_free)

/* Lists in `rows` (tree->n), in no particular order, the boxes whose enclosing axis-aligned box comes within
 * margin_m of the prism's on every axis. Returns how many. */
size_t ov_box_tree_near(int32_t *rows, const OvBoxTree *tree, const OvPrism *prism, double margin_m);
