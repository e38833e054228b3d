#!/usr/bin/env bats
# No NFS is mounted here. strace refuses what a network file system may lack, and records who asked for it.
load ../cli/common

# dag OUT WRAPPER...
dag() { "${@:2}" ov3d -j2 eval view report frames "${WITH_OWL[@]}" OUT="$1" CACHE="$1-cache" >"$1.scores"; }

@test "without locks, hard links or other extras, the DAG gives the same files" {
    tiny_owl_run
    dag local
    dag network strace -f --seccomp-bpf -qq -y --decode-pids=comm -o trace \
        -e trace=flock,fcntl,link,linkat,renameat2,fallocate,sync_file_range,fchmod,mmap,openat \
        -e inject=flock:error=ENOLCK -e inject=link,linkat,fchmod:error=EPERM \
        -e inject=renameat2:error=EINVAL -e inject=fallocate,sync_file_range:error=EOPNOTSUPP
    for file in detections labels model predictions; do cmp {local,network}/$file.h5; done
    cmp {local,network}.scores

    grep -q '<ov2d-detect> openat(.*network-cache/' trace
    # Only the run and its cache ask for a lock. Nothing locks a range, needs an unnamed file or writes through a mapping.
    [ "$(sed -nE 's/^[0-9]+<(.*)> +flock\(.*/\1/p' trace | sort -u | xargs)" = 'flock ov3d-step' ]
    run -1 grep -E "F_(OFD_)?(SET|GET)LK|F_SETLEASE|O_TMPFILE|O_DIRECT[|,)]|PROT_WRITE, MAP_SHARED.*<$PWD" trace
}
