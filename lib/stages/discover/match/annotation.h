/* What a scene's annotated base boxes say about its labels. Lists are GArrays of OvLabel. */
#pragma once

#include "stages/discover/common/label.h"
#include "store/vocab.h"

/* For each class of `base`, its class in the vocabulary. Unless the vocabulary says which classes are base
 * ones, those with boxes become so. If it does, boxes of any other class are to be passed over, so that even
 * a whole truth file tells nothing of novel objects. Free with g_free(). */
int *ov_annotation_map(OvVocab *vocab, const OvBoxes *base, bool vocab_says);

/* The scene's base boxes, as labels; NULL if it is not annotated. */
GArray *ov_annotation_of_scene(const OvBoxes *base, const char *scene, const int *class_map);

/* A label of a base class where nothing of that class is annotated is something else. It takes the name of
 * the novel class with the same parent that suits its size best, at a lower score, or is dropped. Returns how
 * many are. */
size_t ov_relabel_false_base(GArray *labels, const GArray *annotation, const OvVocab *vocab);

/* Drops labels of base classes, and those that overlap a base box by more than max_iou. Returns how many. */
size_t ov_drop_annotated(GArray *labels, const GArray *annotation, const OvVocab *vocab, double max_iou);
