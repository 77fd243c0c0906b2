# shellcheck shell=bash
# What the other scripts share. They run from the top of the checkout.

BUILD_PACKAGES=(build-essential autoconf automake pkg-config libcurl4-openssl-dev libyajl-dev
    libconfig-dev libyaml-dev libpcre2-dev libmicrohttpd-dev libssl-dev zlib1g-dev
    libsodium-dev libcunit1-dev)
# What the live tests need besides, to build the last release from the history.
# shellcheck disable=SC2034
RELEASE_PACKAGES=(git libjson-c-dev)

# Installs those of the Debian packages that are missing. Elsewhere it can only name them.
need_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian, so nothing is installed. It needs the equivalents of: $*" >&2
        return
    fi
    local missing=() package as_root=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}" >&2
    if [ "$(id -u)" -ne 0 ]; then
        command -v sudo >/dev/null || {
            echo "There is no sudo. As root, run: apt-get install ${missing[*]}" >&2
            return 1
        }
        as_root=(sudo)
    fi
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

# Builds build/monoq. The arguments go to configure, the first time.
build() {
    need_packages "${BUILD_PACKAGES[@]}"
    mkdir -p build
    if [ ! -f build/Makefile ]; then
        echo "Configuring" >&2
        ({ [ -x configure ] || ./autogen.sh; } && cd build && ../configure "$@") \
            >build/setup.log 2>&1 || {
            tail -n 20 build/setup.log >&2
            return 1
        }
    fi
    make -s -C build -j "$(nproc)" >&2
}

# Puts etcd, Kubernetes 1.34 and Helm on PATH, installing them if it can.
find_control_plane() {
    local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/monoq/kubernetes-1.34 program
    PATH=$prefix/bin:$PATH
    for program in kube-apiserver kube-controller-manager kube-scheduler kubectl; do
        command -v $program >/dev/null && continue
        command -v micromamba >/dev/null || return 1
        micromamba create -q -y -p "$prefix" --override-channels -c conda-forge \
            'kubernetes-server=1.34' 'kubernetes-client=1.34' >&2 || return 1
    done
    PATH=$PATH:${prefix%/*}/helm/bin
    command -v helm >/dev/null || micromamba create -q -y -p "${prefix%/*}/helm" \
        --override-channels -c conda-forge kubernetes-helm >&2 || return 1
    # Installing the package would start a server.
    command -v etcd >/dev/null || PATH=$(scripts/unpack-program etcd-server etcd):$PATH
    command -v etcd >/dev/null
}
