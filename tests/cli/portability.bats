#!/usr/bin/env bats
# The sources use nothing that RHEL 9's or Ubuntu 22.04's libraries lack.
load common

# too_new FILE...: prints each name of too-new.txt that a file uses, unless it tests for that name with #ifndef.
too_new() {
    grep -vE '^(#|$)' "$BATS_TEST_DIRNAME/too-new.txt" | grep -owHE -f - "$@" | sort -u |
        while IFS=: read -r file name; do
            grep -qx "#ifndef $name\b.*" "$file" || echo "$file: $name"
        done
}

@test "no source uses what the oldest supported libraries lack" {
    echo 'json_object_get(a, b); json_object_getn(a, b, 1); f(TJFLAG_LIMITSCANS);' >new.c
    [ "$(too_new new.c | wc -l)" = 2 ]
    mapfile -t sources < <(find "$ROOT"/{lib,tools,mpi,cuda} -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
    run -0 too_new "${sources[@]}"
    [ -z "$output" ]
}

@test "GLib marks what is newer than 2.68" {
    printf '%s\n' '#include <glib.h>' 'void *f(void) { return g_ptr_array_new_null_terminated(0, NULL, 1); }' >new.c
    run -2 make -s -C "$ROOT" WERROR=1 BUILD="$PWD" "$PWD/obj/$PWD/new.o"
    [[ $output == *g_ptr_array_new_null_terminated* ]]
}
