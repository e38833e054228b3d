/* SigLIP's vector of each 3D proposal, from crops of its best views. No word is involved. */
#pragma once

#include "stages/detect2d/options.h"

/* Writes every proposal of the shard's scenes, with the columns OV_VECTOR and OV_CROPS. */
OV_CHECKED gboolean ov_embed_proposals(const char *out, const char *scenes_path, const char *proposals_path,
                                       const OvDetect2dOptions *options, GError **error);
