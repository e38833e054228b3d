#include "base/tree.h"

#include "base/text.h"

#include <math.h>

void ov_json_free(void *tree)
{
    json_decref(tree);
}

json_t *ov_json_read(const char *path, GError **error)
{
    g_autofree char *text = ov_text_read_within(path, OV_JSON_MAX_MB, error);
    json_error_t fault;
    json_t *tree = text ? json_loads(text, 0, &fault) : NULL;

    if (text && !tree)
        ov_fail(error, "%s: line %d, column %d: invalid JSON: %s", path, fault.line, fault.column,
                fault.text);
    return tree;
}

gboolean ov_tree_number(double *value, const json_t *node)
{
    if (json_is_string(node))
        return ov_text_number(value, json_string_value(node)) && isfinite(*value);
    *value = json_number_value(node);
    return json_is_number(node);
}

static gboolean flatten(double *values, size_t *filled, size_t n, const json_t *node)
{
    if (!json_is_array(node))
        return *filled < n && ov_tree_number(&values[(*filled)++], node);
    for (size_t i = 0; i < json_array_size(node); i++)
        if (!flatten(values, filled, n, json_array_get(node, i)))
            return FALSE;
    return TRUE;
}

gboolean ov_tree_numbers(double *values, size_t n, const json_t *node)
{
    size_t filled = 0;

    return flatten(values, &filled, n, node) && filled == n;
}
