/* Completing a vocabulary with a language model. */
#pragma once

#include "stages/language/chat.h"
#include "store/vocab.h"

/* Asks for the parents, size and support of the classes that lack any, in one call unless the answer is cut
 * off or there are over a hundred. What the vocabulary says already stays. Asks nothing if nothing is
 * lacking. */
OV_CHECKED gboolean ov_vocab_ask(OvVocab *vocab, OvChat *chat, GError **error);
