# shellcheck shell=sh disable=SC2154
# Follows common.sh, and a function "hook_file" that prints this release's files.

main() {
    [ "$family" = other ] && fail "the hook does not know its login shell, $shell_name"
    has_awk || say lacks awk
    grep -qF -e "removed $host " "$folder/hosts" 2>/dev/null && say removed yes
    if [ -r "$folder/hook.sh" ]; then
        say version "$(sed -n 's/^# hermes-hook \([0-9]*\):.*/\1/p' "$folder/hook.sh")"
        [ "$(hook_file hook.sh | cksum)" = "$(cksum <"$folder/hook.sh")" ] && say current yes
        [ -w "$folder" ] || say read-only "$folder"
    fi
    start_up_files | while IFS= read -r file; do
        at=$(grep -nE '^[^#]*(hermes-hook|hermes-ssh/hook)' "$file" 2>/dev/null | head -n 1)
        [ -n "$at" ] || continue
        say loads "$file"
        [ "${at%%:*}" = 1 ] || say late "line ${at%%:*} of $file"
    done
    probe
}
