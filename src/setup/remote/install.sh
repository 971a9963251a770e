# shellcheck shell=sh disable=SC2154
# Follows common.sh, and a function "write_hooks" that holds the hook's files.

# The list of changes lets uninstall take back just those.
remember() {
    grep -qxF -e "$1" "$folder/changes" 2>/dev/null || printf '%s\n' "$1" >>"$folder/changes"
}

make_folder() {
    [ -d "$1" ] || { make_folder "${1%/*}" && mkdir "$1" 2>/dev/null && remember "folder $1"; }
}

add_line() {
    line=$(hook_line)
    [ "$(head -n 1 "$1" 2>/dev/null)" = "$line" ] && say kept "$1" && return
    change=edited
    [ -e "$1" ] || change=created
    # The first line, as Debian's .bashrc returns early for a command.
    if make_folder "${1%/*}" && { printf '%s\n' "$line" && without_our_line "$1"; } >"$folder/draft" &&
        replace "$1" <"$folder/draft"; then
        remember "$change $1"
        say changed "$1"
    else
        say read-only "$1"
    fi
    rm -f "$folder/draft"
}

main() {
    case $(uname -s) in MINGW* | MSYS* | CYGWIN* | Windows*) fail "it runs Windows" ;; esac
    [ "$family" = other ] && fail "the hook does not know its login shell, $shell_name"
    command -v awk >/dev/null || fail "the hook needs awk; install it there first"
    umask 077
    { mkdir -p "$folder" && chmod 700 "$folder" && write_hooks; } 2>/dev/null ||
        fail "could not write to $folder; the home is read-only or full"
    start_up_files | while IFS= read -r file; do add_line "$file"; done
    say system "$(system_report)"
    probe
}
