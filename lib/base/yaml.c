/* The YAML half of tree.h. */
#include "base/text.h"
#include "base/tree.h"

#include <string.h>
#include <yaml.h>

#define MAX_DEPTH 32
#define MAX_NODES 1000000 /* with aliases expanded */

typedef struct {
    const char *text;
    yaml_parser_t parser;
    yaml_event_t event;
    json_t *anchors; /* name: [node, how many nodes it holds] */
    json_int_t n_nodes;
} Reader;

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_emitter_t, yaml_emitter_delete)

static gboolean is_null_word(const char *text)
{
    return !*text || g_str_equal(text, "~") || g_ascii_strcasecmp(text, "null") == 0;
}

/* What editors and chats put in a file unseen, and libyaml's message does not name. */
static const char *likely_cause(const char *text)
{
    if (strstr(text, "\n\t"))
        return " (it is indented with tabs; use spaces)";
    if (strstr(text, "\u00a0"))
        return " (it has no-break spaces; use plain ones)";
    return strstr(text, "```") ? " (remove the ``` lines)" : "";
}

static gboolean advance(Reader *reader, GError **error)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ||
           ov_fail(error, "line %zu: invalid YAML: %s%s", reader->parser.problem_mark.line + 1,
                   reader->parser.problem ? reader->parser.problem : "out of memory",
                   likely_cause(reader->text));
}

static json_t *read_node(Reader *reader, int depth, GError **error);

static gboolean read_members(json_t *node, Reader *reader, int depth, GError **error)
{
    g_autoptr(json_t) key = NULL;

    while (advance(reader, error)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT || reader->event.type == YAML_MAPPING_END_EVENT)
            return TRUE;

        size_t line = reader->event.start_mark.line + 1;
        json_t *member = read_node(reader, depth + 1, error);

        if (!member)
            break;
        if (json_is_array(node)) {
            json_array_append_new(node, member);
        } else if (key) {
            json_object_set_new(node, json_string_value(key), member);
            g_clear_pointer(&key, json_decref);
        } else if (!json_is_string(key = member)) {
            return ov_fail(error, "line %zu: expected a name as the key", line);
        } else if (json_object_get(node, json_string_value(key))) {
            return ov_fail(error, "line %zu: '%s' is given twice", line, json_string_value(key));
        }
    }
    return FALSE;
}

static json_t *read_alias(Reader *reader, GError **error)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    json_t *entry = json_object_get(reader->anchors, name);

    if (!entry)
        ov_fail(error, "line %zu: no anchor is named '%s'", reader->event.start_mark.line + 1, name);
    reader->n_nodes += json_integer_value(json_array_get(entry, 1));
    return json_incref(json_array_get(entry, 0));
}

static json_t *read_node(Reader *reader, int depth, GError **error)
{
    const yaml_event_t *event = &reader->event;
    json_int_t nodes_before = reader->n_nodes++;
    g_autoptr(json_t) node = NULL;
    g_autofree char *anchor = NULL;

    if (depth > MAX_DEPTH || reader->n_nodes > MAX_NODES) {
        ov_fail(error, "line %zu: expected at most %d levels and %d values", event->start_mark.line + 1,
                MAX_DEPTH, MAX_NODES);
        return NULL;
    }
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, error);
    if (event->type == YAML_SCALAR_EVENT) {
        const char *text = (const char *)event->data.scalar.value;
        gboolean plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;

        anchor = g_strdup((const char *)event->data.scalar.anchor);
        node = plain && is_null_word(text) ? json_null() : json_string_nocheck(text);
    } else {
        gboolean is_list = event->type == YAML_SEQUENCE_START_EVENT;

        anchor = g_strdup(
            (const char *)(is_list ? event->data.sequence_start.anchor : event->data.mapping_start.anchor));
        node = is_list ? json_array() : json_object();
        if (!read_members(node, reader, depth, error))
            return NULL;
    }
    if (anchor)
        json_object_set_new(reader->anchors, anchor, json_pack("[OI]", node, reader->n_nodes - nodes_before));
    return g_steal_pointer(&node);
}

static json_t *read_document(Reader *reader, GError **error)
{
    g_autoptr(json_t) tree = json_null();

    while (advance(reader, error)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return g_steal_pointer(&tree);
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (!json_is_null(tree)) {
            ov_fail(error, "line %zu: expected one document, found a second",
                    reader->event.start_mark.line + 1);
            break;
        }
        if (!advance(reader, error) || !(tree = read_node(reader, 0, error)))
            break;
    }
    return NULL;
}

json_t *ov_yaml_parse(const char *text, const char *name, GError **error)
{
    g_autoptr(json_t) anchors = json_object();
    Reader reader = {.text = text, .anchors = anchors};

    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const yaml_char_t *)text, strlen(text));

    json_t *tree = read_document(&reader, error);

    if (!tree)
        ov_fail_in(error, "%s", name);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return tree;
}

json_t *ov_yaml_read(const char *path, GError **error)
{
    g_autofree char *text = ov_text_read_within(path, OV_YAML_MAX_MB, error);

    return text ? ov_yaml_parse(text, path, error) : NULL;
}

static int add_text(yaml_document_t *document, const char *text, gboolean quoted)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                    quoted ? YAML_SINGLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
}

static int add_node(yaml_document_t *document, json_t *node)
{
    const char *key;
    json_t *member;
    size_t i;

    if (json_is_object(node)) {
        int map = yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);

        json_object_foreach (node, key, member) {
            int key_id = add_text(document, key, is_null_word(key));

            yaml_document_append_mapping_pair(document, map, key_id, add_node(document, member));
        }
        return map;
    }
    if (json_is_array(node)) {
        yaml_sequence_style_t style = YAML_FLOW_SEQUENCE_STYLE;

        json_array_foreach (node, i, member)
            if (json_is_object(member) || json_is_array(member))
                style = YAML_BLOCK_SEQUENCE_STYLE;

        int list = yaml_document_add_sequence(document, NULL, style);

        json_array_foreach (node, i, member)
            yaml_document_append_sequence_item(document, list, add_node(document, member));
        return list;
    }
    if (json_is_string(node))
        return add_text(document, json_string_value(node), is_null_word(json_string_value(node)));

    g_autofree char *literal = json_dumps(node, JSON_ENCODE_ANY | JSON_REAL_PRECISION(7));

    return add_text(document, literal, FALSE);
}

static int append_text(void *text, unsigned char *bytes, size_t size)
{
    return g_string_append_len(text, (const char *)bytes, (gssize)size) != NULL;
}

char *ov_yaml_format(json_t *tree)
{
    GString *text = g_string_new(NULL);
    g_auto(yaml_emitter_t) emitter = {0};
    yaml_document_t document;

    yaml_document_initialize(&document, NULL, NULL, NULL, TRUE, TRUE);
    add_node(&document, tree);
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, append_text, text);
    yaml_emitter_set_unicode(&emitter, TRUE);
    yaml_emitter_set_width(&emitter, -1); /* no folding, so that scripts can read a value from its line */
    yaml_emitter_dump(&emitter, &document);
    return g_string_free(text, FALSE);
}
