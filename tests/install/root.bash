#!/usr/bin/env bash
# Shared by the checks that need a bare Debian 12. They run as root, and need debootstrap and git.
# MIRROR names a Debian mirror other than debootstrap's own; WORK is where the roots are kept.
set -euo pipefail

SOURCE=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
WORK=$(realpath -m "${WORK:-$SOURCE/build/roots}")

# new_root NAME: sets ROOT to a fresh copy of the smallest Debian.
new_root() {
    if [[ ! -d $WORK/base ]]; then
        rm -rf "$WORK/partial"
        mkdir -p "$WORK"
        debootstrap --variant=minbase bookworm "$WORK/partial" ${MIRROR:+"$MIRROR"} >"$WORK/debootstrap.log"
        echo force-unsafe-io >"$WORK/partial/etc/dpkg/dpkg.cfg.d/throwaway"
        printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$WORK/partial/usr/sbin/policy-rc.d" # start no services
        mv "$WORK/partial" "$WORK/base"
    fi
    ROOT=$WORK/$1
    rm -rf "$ROOT"
    cp -a "$WORK/base" "$ROOT"
    cp /etc/hosts /etc/resolv.conf "$ROOT/etc"
}

# inside SCRIPT: runs it in ROOT, with none of this machine's environment but its proxy.
inside() {
    env -i PATH=/usr/sbin:/usr/bin HOME=/root DEBIAN_FRONTEND=noninteractive ${http_proxy:+http_proxy="$http_proxy"} \
        unshare --pid --fork --kill-child --root="$ROOT" --mount-proc bash -euo pipefail -c \
        "ln -sfn /proc/self/fd /dev/fd; $1"
}

# Puts the last commit in ROOT's /ov3d, and installs make, as a user does first.
clone() {
    git clone --quiet --depth 1 "file://$SOURCE" "$ROOT/ov3d"
    inside 'apt-get -qq update && apt-get -qq install -y --no-install-recommends make >/dev/null'
}
