# shellcheck shell=sh disable=SC2154
# Follows edit.sh, and a function "hook_file" that prints the hook's file of a given name.

append_change() { print_line "$1" >>"$folder/changes"; }

# The list of changes lets uninstall take back just those. Each is listed before it is made.
remember() {
    grep -qxF -e "$1" "$folder/changes" 2>/dev/null || writing_to "$folder" append_change "$1"
}

make_folder() {
    [ -d "$1" ] && return
    make_folder "${1%/*}" && [ -w "${1%/*}" ] || return
    remember "folder $1"
    writing_to "$1" mkdir "$1"
    give_to_owner "$1"
}

make_file() {
    make_folder "${1%/*}" && [ -w "${1%/*}" ] || return
    remember "created $1"
    writing_to "$1" touch "$1"
    give_to_owner "$(readlink -f "$1" 2>/dev/null || echo "$1")"
}

# The first line, as Debian's .bashrc returns early for a command.
with_our_line() { print_line "$(hook_line)" && without_our_line "$1"; }

add_line() {
    if [ "$(head -n 1 "$1" 2>/dev/null)" = "$(hook_line)" ]; then
        say kept "$1"
        return
    fi
    [ -e "$1" ] || make_file "$1"
    if [ ! -w "$1" ]; then
        say read-only "$1"
        return
    fi
    remember "edited $1"
    rewrite "$1" with_our_line "$1"
    say changed "$1"
}

main() {
    case $(uname -s) in MINGW* | MSYS* | CYGWIN* | Windows*) fail "it runs Windows" ;; esac
    [ "$family" = other ] && fail "the hook does not know its login shell, $shell_name"
    has_awk || fail "the hook needs awk, which is missing or does not run; install it there first"
    umask 077
    lock
    for name in hook.sh hook.fish hook.csh; do
        writing_to "$folder" replace_own_file "$folder/$name" hook_file "$name"
    done
    writing_to "$folder" replace_own_file "$folder/hosts" hosts_with installed
    for_each_line add_line "$(start_up_files)"
    unlock
    say system "$(system_report)"
    say_identity
    probe
}
