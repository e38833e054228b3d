/* Completing a vocabulary with a language model. */
#pragma once

#include "stages/language/chat.h"
#include "store/vocab.h"

/* Asks for the parents, size and support of the classes that lack any, in one request unless the answer is
 * truncated or there are over 100 classes. Existing values are kept. Asks nothing if none is missing. */
OV_CHECKED gboolean ov_vocab_ask(OvVocab *vocab, OvChat *chat, GError **error);
