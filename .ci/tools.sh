# shellcheck shell=sh
# Sourced from the project's root: the tests' tools, and a way to get more from conda-forge.

. tests/prepare.sh

# Installs packages from conda-forge in an environment of their own, named $1.
conda_tool() {
    tool=$HERMES_TEST_TOOLS/$1
    shift
    [ "$(cat "$tool/installed" 2>/dev/null)" = "$*" ] && return
    command -v micromamba >/dev/null || {
        echo "could not install $*: install micromamba first" >&2
        exit 1
    }
    rm -rf "$tool"
    micromamba create --quiet --yes --prefix "$tool" -c conda-forge "$@"
    echo "$*" >"$tool/installed"
}
