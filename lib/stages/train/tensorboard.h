/* TensorBoard's event files: TFRecords that each hold one protobuf Event. The caller checks the stream. */
#pragma once

#include <glib.h>
#include <stdio.h>

/* TensorBoard reads the files whose names hold "tfevents". */
#define OV_TENSORBOARD_FILE "events.out.tfevents.0.ov3d"

void ov_tensorboard_start(FILE *file);
void ov_tensorboard_scalar(FILE *file, gint64 step, const char *tag, float value);
