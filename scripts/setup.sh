# The set-up that the other scripts source: system libraries, uv, and the locked .venv.
# It reports on stderr, so that what foveate prints can be piped.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
# A version or an interpreter's path. uv finds that Python, or else downloads it.
python_request=${PYTHON:-$(<"$root/.python-version")}

# What the wheels of Qt and OpenCV link to, and the Debian or Ubuntu package of each.
LIBRARIES="
    libGL.so.1:libgl1
    libICE.so.6:libice6
    libSM.so.6:libsm6
    libX11-xcb.so.1:libx11-xcb1
    libXext.so.6:libxext6
    libdbus-1.so.3:libdbus-1-3
    libfontconfig.so.1:libfontconfig1
    libglib-2.0.so.0:libglib2.0-0
    libxcb-icccm.so.4:libxcb-icccm4
    libxcb-image.so.0:libxcb-image0
    libxcb-keysyms.so.1:libxcb-keysyms1
    libxcb-randr.so.0:libxcb-randr0
    libxcb-render-util.so.0:libxcb-render-util0
    libxcb-shape.so.0:libxcb-shape0
    libxcb-shm.so.0:libxcb-shm0
    libxcb-sync.so.1:libxcb-sync1
    libxcb-xfixes.so.0:libxcb-xfixes0
    libxcb-xinerama.so.0:libxcb-xinerama0
    libxkbcommon-x11.so.0:libxkbcommon-x11-0
"
# The programs that the tests and benchmarks call, and their packages.
TEST_PROGRAMS="cc:build-essential openssl:openssl Xvfb:xvfb xauth:xauth xdotool:xdotool"

log_message() { echo "foveate: $*" >&2; }
has_command() { command -v "$1" >/dev/null; }

# Print the packages of the libraries, fonts and given programs that a Linux machine lacks.
list_missing_packages() {
    local installed_libraries entry
    installed_libraries=$(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null || true)
    for entry in $LIBRARIES; do
        [[ $installed_libraries == *"${entry%:*} "* ]] || echo "${entry#*:}"
    done
    [[ -n $(find /usr/share/fonts -name '*.[ot]t[fc]' -print -quit 2>/dev/null) ]] ||
        echo fonts-dejavu-core
    for entry in "$@"; do
        has_command "${entry%:*}" || [[ $entry == /* && -e ${entry%:*} ]] || echo "${entry#*:}"
    done
}

# A failure is only logged, since the requested command may work without the packages.
install_packages() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    [[ $(id -u) == 0 ]] || as_root=(sudo "${as_root[@]}")
    if has_command apt-get && has_command "${as_root[0]}"; then
        log_message "installing missing system packages with apt: $*"
        # One broken package source fails the update, while the rest may be enough.
        "${as_root[@]}" apt-get update -qq >&2 || true
        "${as_root[@]}" apt-get install -qq -y --no-install-recommends "$@" >/dev/null && return
    fi
    log_message "please install these system packages (by their Debian names): $*"
}

# Set $uv to the user's uv, or else to a private one in .uv.
find_uv() {
    uv=uv
    "$uv" --version &>/dev/null && return
    uv=$root/.uv/bin/uv
    "$uv" --version &>/dev/null && return
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    log_message "installing uv into $root/.uv"
    python3 -m venv --clear "$root/.uv" >&2
    "$root/.uv/bin/python" -m pip install -qq --disable-pip-version-check uv >&2
}

# An editable install holds this directory's path, so the path is part of the fingerprint.
compute_fingerprint() (
    cd "$root"
    { pwd; cksum requirements.lock pyproject.toml .python-version; } | cksum
)

create_venv() { "$uv" venv --quiet --python "$python_request" "$1"; }

install_environment() {
    local expected fingerprint_path=$venv/.fingerprint
    expected=$(compute_fingerprint)
    [[ -x $venv/bin/python && $(cat "$fingerprint_path" 2>/dev/null) == "$expected" ]] && return
    find_uv
    log_message "installing the locked packages into $venv"
    # An outdated environment may hold another Python, or packages that the lock no longer lists.
    rm -rf "$venv"
    create_venv "$venv"
    (cd "$root" && "$uv" pip install --quiet --python "$venv" --compile-bytecode \
        --requirement requirements.lock --editable . --reinstall-package foveate)
    echo "$expected" >"$fingerprint_path"
}

# The arguments are further programs or files that are needed, each as name:package.
set_up_machine() {
    local missing
    if [[ $(uname) == Linux ]]; then
        missing=$(list_missing_packages "$@")
        [[ -z $missing ]] || install_packages $missing
    fi
    install_environment
}
