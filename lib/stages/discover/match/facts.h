/* What the shipped tables say about a vocabulary's classes, for listing objects when the user gave no list.
 */
#pragma once

#include "store/vocab.h"

typedef struct OvClassFacts OvClassFacts;

OV_CHECKED OvClassFacts *ov_class_facts_read(const OvVocab *vocab, GError **error);
void ov_class_facts_free(OvClassFacts *facts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvClassFacts, ov_class_facts_free)

/* Classes are positions in the vocabulary, or -1 for none. With `facts` NULL, every answer is false. */

/* Whether few rooms hold one. */
bool ov_class_is_rare(const OvClassFacts *facts, int32_t label);
/* As an armchair is a kind of chair. */
bool ov_class_is_kind(const OvClassFacts *facts, int32_t label, int32_t parent);
/* As a drawer in a dresser is a part of it. */
bool ov_class_is_part(const OvClassFacts *facts, int32_t label, int32_t whole);
