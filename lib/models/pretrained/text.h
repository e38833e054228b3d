/* The text tower: names to unit vectors in the space that text and images share. */
#pragma once

#include "models/pretrained/checkpoint.h"

#define OV_TEMPLATE_PLACE "{}"
#define OV_DEFAULT_TEMPLATE "a photo of a {}"

typedef struct OvTextEncoder OvTextEncoder;

/* Works in float32 on the device with this name, as for --device. The checkpoint must outlive it. Each name
 * takes the place of "{}" in `template`; NULL is the default one. */
OV_CHECKED OvTextEncoder *ov_text_encoder_new(const OvCheckpoint *checkpoint, const char *device_name,
                                              const char *template, GError **error);
void ov_text_encoder_free(OvTextEncoder *encoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvTextEncoder, ov_text_encoder_free)

/* Fills `vectors` (names, joint_width) for the NULL-terminated names. A prompt too long for the model is cut,
 * with a warning. */
OV_CHECKED gboolean ov_text_encode(float *vectors, OvTextEncoder *encoder, char *const *names,
                                   GError **error);

/* The template, or the default one if it is NULL, with the name in its place. Free with g_free(). */
char *ov_prompt(const char *template, const char *name);

/* A usage error unless `template` is NULL or has a place for the name. */
OV_CHECKED gboolean ov_template_check(const char *template, GError **error);
