/* What the reader and the writer of scenes files share. */
#pragma once

#define OV_SCENES_KIND "scenes"
#define OV_SCENES_VERSION 1

enum { OV_RIGID_WIDTH = 16 }; /* 4x4, row by row */
/* Columns of /color_camera and /depth_camera, and of /depth_encoding. */
enum { OV_CAM_WIDTH, OV_CAM_HEIGHT, OV_CAM_FX, OV_CAM_FY, OV_CAM_CX, OV_CAM_CY, OV_CAM_COLUMNS };
enum { OV_ENCODING_CODEC, OV_ENCODING_UNITS_PER_M, OV_ENCODING_MAX_M, OV_ENCODING_COLUMNS };
/* /recorded_lens has the 8 coefficients, and then 1 for the fisheye model. */
enum { OV_LENS_FISHEYE = 8, OV_LENS_COLUMNS };
