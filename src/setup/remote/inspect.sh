# shellcheck shell=sh disable=SC2154
# Follows common.sh, and a function "current_hook" that prints this release's hook.

main() {
    [ "$family" = other ] && fail "the hook does not know its login shell, $shell_name"
    command -v awk >/dev/null || say lacks awk
    if [ -r "$folder/hook.sh" ]; then
        say version "$(sed -n 's/^# hermes-hook \([0-9]*\):.*/\1/p' "$folder/hook.sh")"
        [ "$(current_hook | cksum)" = "$(cksum <"$folder/hook.sh")" ] && say current yes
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
