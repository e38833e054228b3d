/* Node i encloses nodes 2i and 2i + 1. The leaves, n to 2n - 1, are the boxes in the Morton order of their
 * centres, which keeps neighbours together; the order affects only the speed. */
#include "geom/box_tree.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

enum { MORTON_BITS = 21 };

typedef struct OvBoxTreeNode {
    double low[3], high[3];
    uint64_t morton; /* of a leaf */
    int32_t row;     /* likewise */
} Node;

static Node bounds_of(const OvPrism *prism, double margin_m)
{
    const double x = prism->reach_x + margin_m, y = prism->reach_y + margin_m, z = prism->half_h + margin_m;

    return (Node){.low = {prism->x - x, prism->y - y, prism->z - z},
                  .high = {prism->x + x, prism->y + y, prism->z + z}};
}

static void enclose(Node *node, const Node *other)
{
    for (int k = 0; k < 3; k++) {
        node->low[k] = MIN(node->low[k], other->low[k]);
        node->high[k] = MAX(node->high[k], other->high[k]);
    }
}

static uint64_t morton_code(const Node *leaf, const Node *all)
{
    const double side =
        MAX(all->high[0] - all->low[0], MAX(all->high[1] - all->low[1], all->high[2] - all->low[2]));
    uint64_t code = 0;

    for (int k = 0; k < 3; k++) {
        const double share = ((leaf->low[k] + leaf->high[k]) / 2 - all->low[k]) / side;
        const uint64_t cell = share > 0 && share < 1 ? (uint64_t)(share * (1 << MORTON_BITS)) : 0;

        for (int bit = 0; bit < MORTON_BITS; bit++)
            code |= (cell >> bit & 1) << (3 * bit + k);
    }
    return code;
}

static int in_morton_order(const void *left, const void *right)
{
    const Node *a = left, *b = right;

    return a->morton != b->morton ? (a->morton < b->morton ? -1 : 1) : a->row - b->row;
}

OvBoxTree *ov_box_tree_new(const OvBox *boxes, size_t n)
{
    OvBoxTree *tree = g_new(OvBoxTree, 1);
    Node all = {.low = {INFINITY, INFINITY, INFINITY}, .high = {-INFINITY, -INFINITY, -INFINITY}};

    *tree = (OvBoxTree){g_new(OvPrism, n), n, g_new(Node, 2 * n + 1)};

    Node *leaves = tree->nodes + n;

    for (size_t i = 0; i < n; i++) {
        tree->prisms[i] = ov_prism(&boxes[i]);
        leaves[i] = bounds_of(&tree->prisms[i], 0);
        leaves[i].row = (int32_t)i;
        enclose(&all, &leaves[i]);
    }
    for (size_t i = 0; i < n; i++)
        leaves[i].morton = morton_code(&leaves[i], &all);
    qsort(leaves, n, sizeof *leaves, in_morton_order);
    for (size_t i = n; i-- > 1;) {
        tree->nodes[i] = tree->nodes[2 * i];
        enclose(&tree->nodes[i], &tree->nodes[2 * i + 1]);
    }
    return tree;
}

void ov_box_tree_free(OvBoxTree *tree)
{
    g_free(tree->prisms);
    g_free(tree->nodes);
    g_free(tree);
}

static bool touches(const Node *a, const Node *b)
{
    bool all = true;

    for (int k = 0; k < 3; k++)
        all &= (a->low[k] <= b->high[k]) & (b->low[k] <= a->high[k]);
    return all;
}

size_t ov_box_tree_near(int32_t *rows, const OvBoxTree *tree, const OvPrism *prism, double margin_m)
{
    const Node wanted = bounds_of(prism, margin_m);
    size_t stack[64] = {1}, pending = tree->n > 0, listed = 0;

    while (pending > 0) {
        const size_t i = stack[--pending];

        if (!touches(&tree->nodes[i], &wanted))
            continue;
        if (i >= tree->n) {
            rows[listed++] = tree->nodes[i].row;
        } else {
            stack[pending++] = 2 * i;
            stack[pending++] = 2 * i + 1;
        }
    }
    return listed;
}
