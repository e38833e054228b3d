/* ship-texts FOLDER: writes SigLIP's text vectors of the table of indoor classes there, as data/ has them. */
#include "models/pretrained/text_cache.h"
#include "store/class_table.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(OvClassTable) table = argc == 2 ? ov_class_table_read(&error) : NULL;
    g_autoptr(OvCheckpoint) checkpoint = table ? ov_checkpoint_open_siglip(NULL, &error) : NULL;

    if (checkpoint) {
        g_auto(GStrv) words = ov_vocab_words(table->rows);
        g_autofree char *name = ov_texts_file_name(checkpoint), *path = g_build_filename(argv[1], name, NULL);

        if (ov_texts_write_compact(path, checkpoint, NULL, words, &error))
            return 0;
    }
    fprintf(stderr, "%s\n", error ? error->message : "usage: ship-texts FOLDER");
    return 1;
}
