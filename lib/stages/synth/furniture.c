#include "stages/synth/furniture.h"

#define CUBOID(finish) OV_SHAPE_CUBOID, OV_FINISH_##finish
#define CYLINDER(finish) OV_SHAPE_CYLINDER, OV_FINISH_##finish
#define ELLIPSOID(finish) OV_SHAPE_ELLIPSOID, OV_FINISH_##finish

/* clang-format off */
const OvKind ov_kinds[OV_KIND_COUNT] = {
    [OV_KIND_CHAIR] = {"chair", {0.48F, 0.52F, 0.88F}, 0, OV_KIND_STOOL, {
        {CUBOID(WOOD), {0, 0, 0}, {0.09F, 0.08F, 0.46F}, {2, 2, 1}},
        {CUBOID(FABRIC), {0, 0, 0.46F}, {1, 0.92F, 0.08F}, {1, 1, 1}},
        {CUBOID(WOOD), {0, 0.92F, 0.46F}, {0.09F, 0.08F, 0.54F}, {2, 1, 1}},
        {CUBOID(FABRIC), {0.09F, 0.92F, 0.66F}, {0.82F, 0.07F, 0.33F}, {1, 1, 1}}}},
    [OV_KIND_TABLE] = {"table", {1.4F, 0.85F, 0.74F}, 1, OV_KIND_DESK, {
        {CUBOID(WOOD), {0.04F, 0.06F, 0}, {0.045F, 0.075F, 0.94F}, {2, 2, 1}},
        {CUBOID(WOOD), {0.05F, 0.08F, 0.84F}, {0.9F, 0.84F, 0.1F}, {1, 1, 1}},
        {CUBOID(PANEL), {0, 0, 0.94F}, {1, 1, 0.06F}, {1, 1, 1}}}},
    [OV_KIND_BED] = {"bed", {1.55F, 2.05F, 0.95F}, 0.58F, OV_KIND_SOFA, {
        {CUBOID(WOOD), {0, 0, 0}, {1, 0.97F, 0.3F}, {1, 1, 1}},
        {CUBOID(WOOD), {0, 0.97F, 0}, {1, 0.03F, 1}, {1, 1, 1}},
        {CUBOID(WHITE), {0.02F, 0.015F, 0.3F}, {0.96F, 0.955F, 0.27F}, {1, 1, 1}},
        {CUBOID(FABRIC), {0.005F, 0.005F, 0.32F}, {0.99F, 0.68F, 0.27F}, {1, 1, 1}}}},
    [OV_KIND_CABINET] = {"cabinet", {1, 0.48F, 0.92F}, 1, OV_KIND_DRESSER, {
        {CUBOID(WOOD), {0, 0.08F, 0}, {1, 0.92F, 0.96F}, {1, 1, 1}},
        {CUBOID(WHITE), {0, 0.03F, 0.96F}, {1, 0.97F, 0.04F}, {1, 1, 1}},
        {CUBOID(PANEL), {0.025F, 0.04F, 0.09F}, {0.465F, 0.04F, 0.84F}, {2, 1, 1}},
        {CUBOID(METAL), {0.43F, 0, 0.6F}, {0.02F, 0.04F, 0.2F}, {2, 1, 1}}}},
    [OV_KIND_LAMP] = {"lamp", {0.3F, 0.3F, 0.52F}, 0, OV_KIND_PLANT, {
        {CYLINDER(METAL), {0.2F, 0.2F, 0}, {0.6F, 0.6F, 0.05F}, {1, 1, 1}},
        {ELLIPSOID(FABRIC), {0.27F, 0.27F, 0.04F}, {0.46F, 0.46F, 0.4F}, {1, 1, 1}},
        {CYLINDER(METAL), {0.46F, 0.46F, 0.4F}, {0.08F, 0.08F, 0.2F}, {1, 1, 1}},
        {CYLINDER(WHITE), {0, 0, 0.58F}, {1, 1, 0.42F}, {1, 1, 1}}}},
    [OV_KIND_BOX] = {"box", {0.42F, 0.33F, 0.3F}, 0, OV_KIND_NIGHT_STAND, {
        {CUBOID(CARD), {0, 0, 0}, {1, 1, 0.99F}, {1, 1, 1}},
        {CUBOID(WHITE), {0, 0.42F, 0.99F}, {1, 0.16F, 0.01F}, {1, 1, 1}}}},
    [OV_KIND_SOFA] = {"sofa", {1.95F, 0.9F, 0.84F}, 0.54F, OV_KIND_BED, {
        {CUBOID(BLACK), {0.02F, 0.05F, 0}, {0.04F, 0.08F, 0.08F}, {2, 2, 1}},
        {CUBOID(FABRIC), {0, 0.03F, 0.08F}, {1, 0.97F, 0.28F}, {1, 1, 1}},
        {CUBOID(FABRIC), {0, 0, 0.08F}, {0.1F, 1, 0.64F}, {2, 1, 1}},
        {CUBOID(FABRIC), {0.05F, 0.84F, 0.36F}, {0.9F, 0.16F, 0.56F}, {1, 1, 1}},
        {CUBOID(FABRIC), {0.105F, 0, 0.37F}, {0.255F, 0.72F, 0.17F}, {3, 1, 1}},
        {CUBOID(FABRIC), {0.105F, 0.7F, 0.55F}, {0.255F, 0.15F, 0.45F}, {3, 1, 1}}}},
    [OV_KIND_DESK] = {"desk", {1.35F, 0.68F, 0.75F}, 1, OV_KIND_TABLE, {
        {CUBOID(PANEL), {0, 0, 0.95F}, {1, 1, 0.05F}, {1, 1, 1}},
        {CUBOID(WOOD), {0.01F, 0.04F, 0}, {0.025F, 0.92F, 0.95F}, {1, 1, 1}},
        {CUBOID(WOOD), {0.03F, 0.92F, 0.45F}, {0.67F, 0.03F, 0.5F}, {1, 1, 1}},
        {CUBOID(WOOD), {0.68F, 0.06F, 0}, {0.31F, 0.9F, 0.95F}, {1, 1, 1}},
        {CUBOID(PANEL), {0.695F, 0.03F, 0.08F}, {0.28F, 0.03F, 0.26F}, {1, 1, 3}},
        {CUBOID(METAL), {0.79F, 0, 0.22F}, {0.09F, 0.03F, 0.025F}, {1, 1, 3}}}},
    [OV_KIND_BOOKSHELF] = {"bookshelf", {0.92F, 0.33F, 1.8F}, 0, OV_KIND_CABINET, {
        {CUBOID(WOOD), {0, 0, 0}, {0.03F, 1, 1}, {2, 1, 1}},
        {CUBOID(WOOD), {0.03F, 0.95F, 0}, {0.94F, 0.05F, 1}, {1, 1, 1}},
        {CUBOID(PANEL), {0.03F, 0, 0}, {0.94F, 0.95F, 0.016F}, {1, 1, 6}},
        {CUBOID(ASSORTED), {0.04F, 0.2F, 0.016F}, {0.08F, 0.7F, 0.15F}, {11, 1, 1}},
        {CUBOID(ASSORTED), {0.06F, 0.2F, 0.213F}, {0.11F, 0.7F, 0.13F}, {7, 1, 1}},
        {CUBOID(ASSORTED), {0.04F, 0.2F, 0.41F}, {0.07F, 0.7F, 0.14F}, {12, 1, 1}},
        {CUBOID(ASSORTED), {0.2F, 0.2F, 0.606F}, {0.07F, 0.7F, 0.15F}, {8, 1, 1}},
        {CUBOID(ASSORTED), {0.05F, 0.2F, 0.803F}, {0.09F, 0.7F, 0.12F}, {9, 1, 1}}}},
    [OV_KIND_DRESSER] = {"dresser", {1.15F, 0.5F, 0.98F}, 1, OV_KIND_CABINET, {
        {CUBOID(WOOD), {0, 0.07F, 0}, {1, 0.93F, 1}, {1, 1, 1}},
        {CUBOID(PANEL), {0.03F, 0.04F, 0.05F}, {0.94F, 0.03F, 0.205F}, {1, 1, 4}},
        {ELLIPSOID(METAL), {0.24F, 0, 0.135F}, {0.035F, 0.06F, 0.035F}, {2, 1, 4}}}},
    [OV_KIND_NIGHT_STAND] = {"night_stand", {0.48F, 0.42F, 0.58F}, 1, OV_KIND_DRESSER, {
        {CUBOID(WOOD), {0.02F, 0.09F, 0}, {0.09F, 0.1F, 0.2F}, {2, 2, 1}},
        {CUBOID(WOOD), {0, 0.08F, 0.2F}, {1, 0.92F, 0.8F}, {1, 1, 1}},
        {CUBOID(PANEL), {0.06F, 0.05F, 0.26F}, {0.88F, 0.03F, 0.31F}, {1, 1, 1}},
        {CUBOID(PANEL), {0.06F, 0.05F, 0.62F}, {0.88F, 0.03F, 0.31F}, {1, 1, 1}},
        {ELLIPSOID(METAL), {0.46F, 0, 0.39F}, {0.08F, 0.07F, 0.06F}, {1, 1, 1}},
        {ELLIPSOID(METAL), {0.46F, 0, 0.74F}, {0.08F, 0.07F, 0.06F}, {1, 1, 1}}}},
    [OV_KIND_COFFEE_TABLE] = {"coffee_table", {1.05F, 0.58F, 0.43F}, 1, OV_KIND_TABLE, {
        {CUBOID(WOOD), {0.02F, 0.03F, 0}, {0.05F, 0.09F, 0.9F}, {2, 2, 1}},
        {CUBOID(WOOD), {0.04F, 0.06F, 0.25F}, {0.92F, 0.88F, 0.05F}, {1, 1, 1}},
        {CUBOID(PANEL), {0, 0, 0.9F}, {1, 1, 0.1F}, {1, 1, 1}}}},
    [OV_KIND_STOOL] = {"stool", {0.37F, 0.37F, 0.6F}, 0, OV_KIND_CHAIR, {
        {CYLINDER(METAL), {0.16F, 0.16F, 0}, {0.09F, 0.09F, 0.88F}, {2, 2, 1}},
        {CYLINDER(METAL), {0.12F, 0.12F, 0.3F}, {0.76F, 0.76F, 0.025F}, {1, 1, 1}},
        {CYLINDER(FABRIC), {0, 0, 0.88F}, {1, 1, 0.12F}, {1, 1, 1}}}},
    [OV_KIND_FRIDGE] = {"fridge", {0.72F, 0.7F, 1.74F}, 0, OV_KIND_CABINET, {
        {CUBOID(METAL), {0, 0.13F, 0}, {1, 0.87F, 1}, {1, 1, 1}},
        {CUBOID(WHITE), {0, 0.06F, 0.03F}, {1, 0.07F, 0.62F}, {1, 1, 1}},
        {CUBOID(WHITE), {0, 0.06F, 0.665F}, {1, 0.07F, 0.335F}, {1, 1, 1}},
        {CUBOID(BLACK), {0.07F, 0, 0.4F}, {0.035F, 0.06F, 0.22F}, {1, 1, 1}},
        {CUBOID(BLACK), {0.07F, 0, 0.7F}, {0.035F, 0.06F, 0.14F}, {1, 1, 1}}}},
    [OV_KIND_PLANT] = {"plant", {0.52F, 0.52F, 1}, 0, OV_KIND_LAMP, {
        {CYLINDER(CARD), {0.23F, 0.23F, 0}, {0.54F, 0.54F, 0.3F}, {1, 1, 1}},
        {CYLINDER(WOOD), {0.47F, 0.47F, 0.3F}, {0.06F, 0.06F, 0.3F}, {1, 1, 1}},
        {ELLIPSOID(LEAF), {0, 0.28F, 0.42F}, {0.52F, 0.44F, 0.28F}, {2, 1, 1}},
        {ELLIPSOID(LEAF), {0.28F, 0, 0.5F}, {0.44F, 0.52F, 0.26F}, {1, 2, 1}},
        {ELLIPSOID(LEAF), {0.12F, 0.12F, 0.62F}, {0.42F, 0.42F, 0.24F}, {2, 2, 1}},
        {ELLIPSOID(LEAF), {0.27F, 0.27F, 0.7F}, {0.46F, 0.46F, 0.3F}, {1, 1, 1}}}},
    [OV_KIND_MONITOR] = {"monitor", {0.56F, 0.2F, 0.45F}, 0, OV_KIND_TV, {
        {CYLINDER(BLACK), {0.3F, 0, 0}, {0.4F, 1, 0.04F}, {1, 1, 1}},
        {CUBOID(BLACK), {0.45F, 0.5F, 0.04F}, {0.1F, 0.15F, 0.5F}, {1, 1, 1}},
        {CUBOID(BLACK), {0, 0.3F, 0.24F}, {1, 0.2F, 0.76F}, {1, 1, 1}},
        {CUBOID(SCREEN), {0.025F, 0.28F, 0.28F}, {0.95F, 0.02F, 0.69F}, {1, 1, 1}}}},
    [OV_KIND_LAPTOP] = {"laptop", {0.36F, 0.27F, 0.24F}, 0, OV_KIND_MONITOR, {
        {CUBOID(METAL), {0, 0, 0}, {1, 1, 0.08F}, {1, 1, 1}},
        {CUBOID(BLACK), {0.07F, 0.35F, 0.08F}, {0.86F, 0.5F, 0.01F}, {1, 1, 1}},
        {CUBOID(METAL), {0, 0.95F, 0.08F}, {1, 0.05F, 0.92F}, {1, 1, 1}},
        {CUBOID(SCREEN), {0.04F, 0.94F, 0.14F}, {0.92F, 0.01F, 0.81F}, {1, 1, 1}}}},
    [OV_KIND_PILLOW] = {"pillow", {0.56F, 0.38F, 0.2F}, 0, OV_KIND_BOX, {
        {ELLIPSOID(FABRIC), {0, 0, 0}, {1, 1, 1}, {1, 1, 1}},
        {CUBOID(FABRIC), {0.05F, 0.06F, 0.36F}, {0.9F, 0.88F, 0.28F}, {1, 1, 1}}}},
    [OV_KIND_PICTURE] = {"picture", {0.7F, 0.05F, 0.52F}, 0, OV_KIND_TV, {
        {CUBOID(WOOD), {0, 0.3F, 0}, {1, 0.7F, 1}, {1, 1, 1}},
        {CUBOID(WHITE), {0.05F, 0.15F, 0.06F}, {0.9F, 0.15F, 0.88F}, {1, 1, 1}},
        {CUBOID(ASSORTED), {0.14F, 0, 0.16F}, {0.24F, 0.15F, 0.34F}, {3, 1, 2}}}},
    [OV_KIND_TV] = {"tv", {1.1F, 0.08F, 0.65F}, 0, OV_KIND_MONITOR, {
        {CUBOID(BLACK), {0, 0.1F, 0}, {1, 0.9F, 1}, {1, 1, 1}},
        {CUBOID(SCREEN), {0.02F, 0, 0.04F}, {0.96F, 0.1F, 0.93F}, {1, 1, 1}}}},
    [OV_KIND_WHITEBOARD] = {"whiteboard", {1.5F, 0.06F, 1}, 0, OV_KIND_PICTURE, {
        {CUBOID(METAL), {0, 0.6F, 0}, {1, 0.4F, 1}, {1, 1, 1}},
        {CUBOID(WHITE), {0.015F, 0.5F, 0.025F}, {0.97F, 0.1F, 0.95F}, {1, 1, 1}},
        {CUBOID(METAL), {0.1F, 0, 0}, {0.8F, 0.6F, 0.02F}, {1, 1, 1}},
        {CUBOID(ASSORTED), {0.12F, 0.45F, 0.4F}, {0.3F, 0.05F, 0.012F}, {2, 1, 3}}}},
};
/* clang-format on */
