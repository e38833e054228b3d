/* Discovery's tuned constants. Each is an option of the tools that use it, so a config file can set it. */
#pragma once

#include "store/boxes.h"

typedef struct {
#define X(tools, name, value, range, meaning) float name;
#include "stages/discover/common/constants_table.h"
#undef X
} OvConstants;

/* Only the parsing of options writes to it. */
extern OvConstants ov_tuned;

typedef enum { OV_TOOL_LIFT = 1, OV_TOOL_MATCH = 2, OV_TOOL_PROPOSE = 4 } OvDiscoveryTool;

/* The tool's option table: --show-constants, and --NAME=VALUE for each constant, which --help leaves out.
 * Call it once. */
const GOptionEntry *ov_constants_options(OvDiscoveryTool tool);

/* Records in `boxes` the constants of the tool that is running. */
void ov_constants_record(OvBoxes *boxes);
