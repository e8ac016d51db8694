#!/usr/bin/env bash
# Installs whatever is missing, into .venv and through apt, and then runs the demo or the tests.
set -euo pipefail
cd "$(dirname "$0")"

VERSION=$(<.python-version)
USAGE="Usage: ./setup.sh install | demo | test [PYTEST ARGUMENTS]
PYTHON names the interpreter for a new .venv: python$VERSION by default."

# PortAudio, and what Qt's xcb plugin links to.
RUN_PACKAGES=(
    libportaudio2 libdbus-1-3 libegl1 libfontconfig1 libgl1 libglib2.0-0
    libx11-xcb1 libxcb-{cursor0,icccm4,image0,keysyms1,randr0,render-util0,shape0,xkb1}
    libxkbcommon-x11-0
)
# A sound server and a screen that need no hardware.
TEST_PACKAGES=(jackd2 xauth xvfb)

fail() {
    echo "$1" >&2
    exit 1
}

# With the names that they provide, since releases rename packages: libglib2.0-0 to libglib2.0-0t64.
installed_packages() {
    dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides}\n' |
        grep '^installed' | tr ' ,' '\n' | sort -u
}

install_system_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "No apt here, so this system's equivalents of these must be installed: $*" >&2
        return
    fi
    local missing sudo=""
    missing=$(comm -23 <(printf '%s\n' "$@" | sort -u) <(installed_packages) | xargs)
    [[ -n $missing ]] || return 0
    if ((EUID)); then
        sudo=$(command -v sudo) || fail "Ask an administrator to run: apt-get install $missing"
    fi
    echo "Installing system packages: $missing"
    $sudo apt-get update -qq || echo "Going on with the package lists that are there." >&2
    # shellcheck disable=SC2086  # one argument for each package
    $sudo env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends --no-remove $missing
}

make_environment() {
    [[ ! -x .venv/bin/pip ]] || return 0
    local python=${PYTHON:-python$VERSION}
    command -v "$python" >/dev/null ||
        fail "Python $VERSION is needed. Install it, or name it: PYTHON=/its/path ./setup.sh demo"
    "$python" -c 'import ensurepip' 2>/dev/null || install_system_packages "${python##*/}-venv"
    "$python" -c "import sys; sys.exit(sys.version_info < (${VERSION/./, }))" ||
        fail "$python is older than Python $VERSION."
    "$python" -m venv .venv
}

# A copy of pyproject.toml records what was installed, so pip runs again only when that changes.
install_project() {
    local extras=$1
    local installed_copy=".venv/installed$extras.toml"
    make_environment
    cmp -s pyproject.toml "$installed_copy" && return
    .venv/bin/pip install --disable-pip-version-check --editable ".$extras"
    cp pyproject.toml "$installed_copy"
}

# On a terminal this shows a progress bar. With the kernels already cached it takes a few seconds.
compile_kernels() {
    echo "Compiling the audio code. The first time, this takes about half a minute."
    local scratch
    scratch=$(mktemp -d)
    .venv/bin/cocktail process assets/demo.ogg "$scratch/demo.wav" >/dev/null
    rm -r "$scratch"
}

case ${1:-} in
install | demo)
    install_system_packages "${RUN_PACKAGES[@]}"
    install_project ""
    compile_kernels
    [[ $1 == install ]] || exec .venv/bin/cocktail
    ;;
test)
    install_system_packages "${RUN_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
    install_project "[dev]"
    # On a Wayland desktop Qt would otherwise open the tests' windows on the user's own screen.
    QT_QPA_PLATFORM=xcb exec xvfb-run --auto-servernum --server-args="-screen 0 1920x1080x24" \
        .venv/bin/pytest "${@:2}"
    ;;
*) fail "$USAGE" ;;
esac
