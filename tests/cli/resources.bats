#!/usr/bin/env bats
# Threads, and what the tools do when threads or memory run short.
load common

# starve COMMAND...: raises the address space from too little for the tool's work until it is enough.
starve() {
    local mb=20 failures=0
    until prlimit "--as=$((mb << 20))" "$1" --version &>/dev/null; do (((mb += 10) < 1000)); done
    ((mb += 10)) # HDF5 and GLib themselves crash if not even their small allocations succeed
    while run timeout -s KILL 120 prlimit "--as=$((mb << 20))" "$@" -q --device cpu --threads 3 -o out.h5 && ((status)); do
        echo "$mb MiB: status $status: $output"
        [[ $status == 1 && ${#lines[@]} == 1 && $output =~ ^$1:\ .*(memory|cannot\ start) && ! -e out.h5 ]]
        ((mb += 13, ++failures < 1000))
    done
    ((failures > 0))
    [ -z "$(find . -name '.ov3d-partial-*')" ]
    rm out.h5
}

# GLib makes its C locale, under a lock, when the first number is parsed. A thread that has to wait for that lock
# can be left with errno set. Here that happens every time.
@test "a PLY header is read even if a lock has set errno" {
    cc -shared -fPIC -x c -o busy.so - <<END
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
void *newlocale(int mask, const char *name, void *base)
{
    void *locale = ((void *(*)(int, const char *, void *))dlsym(RTLD_NEXT, "newlocale"))(mask, name, base);
    errno = EAGAIN;
    return locale;
}
END
    mkdir meshes
    scene-view -q "$ROOT/tests/stored/v1/scenes.h5" -o mesh.ply
    for name in {a..l}; do cp mesh.ply "meshes/$name.ply"; done # sorting numbers would make the locale first
    LD_PRELOAD=$PWD/busy.so scene-import -q meshes --threads 3 -o scenes.h5
    [ "$(scene-cat scenes.h5 | wc -l)" = 13 ]
}

@test "training that runs out of memory or threads says so in one line" {
    cp "$ROOT"/tests/stored/v1/{scenes,boxes,classes}.h5 .
    export OMP_WAIT_POLICY=passive MALLOC_ARENA_MAX=1 # so that every run needs the same
    starve train3d scenes.h5 --base boxes.h5 --classes classes.h5 --batch 4 --epochs 1
}

@test "too many threads are one line" {
    refuses 'cannot start 4000 threads: .*--threads' prlimit --as=1000000000 --stack=8000000 \
        cagnostic3d "$ROOT/tests/stored/v1/scenes.h5" --threads 4000 -o out.h5
}
