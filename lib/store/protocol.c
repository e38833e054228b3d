#include "store/protocol.h"

#define PLAIN G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS " -_.," /* cut anywhere, a word stays valid text */

static const struct {
    const char *name;
    size_t offset;
    gboolean must_agree;
} words[] = {
    {"dataset", offsetof(OvProtocol, dataset), TRUE},
    {"unit", offsetof(OvProtocol, unit), TRUE},
    {"coordinates", offsetof(OvProtocol, coordinates), TRUE},
    {"annotation", offsetof(OvProtocol, annotation), FALSE},
};

static const char *word(const OvProtocol *protocol, size_t i)
{
    return (const char *)protocol + words[i].offset;
}

void ov_protocol_write(OvH5 *file, const OvProtocol *protocol)
{
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        ov_h5_set_text(file, words[i].name, word(protocol, i));
    ov_h5_set_integer(file, "axis_aligned", protocol->axis_aligned);
    ov_h5_set_integer(file, "seen_extent", protocol->seen_extent);
}

OvProtocol ov_protocol_read(OvH5 *file)
{
    OvProtocol protocol = {.axis_aligned = ov_h5_get_integer(file, "axis_aligned", 0) != 0,
                           .seen_extent = ov_h5_get_integer(file, "seen_extent", 0) != 0};

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        g_autofree char *text = ov_h5_get_text(file, words[i].name);

        if (text)
            g_strlcpy((char *)&protocol + words[i].offset, g_strcanon(text, PLAIN, '_'), OV_PROTOCOL_WORD);
    }
    return protocol;
}

gboolean ov_protocol_check(const OvProtocol *a, const char *path_a, const OvProtocol *b, const char *path_b,
                           GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (words[i].must_agree && *word(a, i) && *word(b, i) && !g_str_equal(word(a, i), word(b, i)))
            return ov_fail(error, "%s: expected %s '%s' as in %s, found '%s'", path_b, words[i].name,
                           word(a, i), path_a, word(b, i));
    return TRUE;
}

char *ov_protocol_describe(const OvProtocol *protocol)
{
    if (!*protocol->dataset)
        return NULL;
    return g_strdup_printf("%s%s%s, %s, %s boxes",
                           g_str_equal(protocol->dataset, "synthetic") ? "generated rooms"
                                                                       : protocol->dataset,
                           *protocol->annotation ? " " : "", protocol->annotation,
                           g_str_equal(protocol->unit, "frame") ? "single frames" : "whole rooms",
                           protocol->axis_aligned ? "axis-aligned" : "oriented");
}
