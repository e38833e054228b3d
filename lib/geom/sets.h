/* Disjoint sets over 0..count-1, held in an array of parents. A set's root is its lowest member. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Each member in a set of its own. Free with g_free(). */
static inline int32_t *ov_sets_new(size_t count)
{
    int32_t *parent = g_new(int32_t, count);

    for (size_t i = 0; i < count; i++)
        parent[i] = (int32_t)i;
    return parent;
}

static inline int32_t ov_sets_find(int32_t *parent, int32_t member)
{
    while (parent[member] != member) {
        parent[member] = parent[parent[member]];
        member = parent[member];
    }
    return member;
}

static inline void ov_sets_join(int32_t *parent, int32_t a, int32_t b)
{
    a = ov_sets_find(parent, a);
    b = ov_sets_find(parent, b);
    parent[MAX(a, b)] = MIN(a, b);
}

/* Replaces each parent by its set's number, counted in order of lowest members; returns how many sets. */
static inline size_t ov_sets_number(int32_t *parent, size_t count)
{
    int32_t sets = 0;

    for (size_t i = 0; i < count; i++)
        parent[i] = parent[i] == (int32_t)i ? sets++ : parent[parent[i]];
    return (size_t)sets;
}
