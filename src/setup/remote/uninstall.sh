# shellcheck shell=sh disable=SC2154
# Follows common.sh.

remove_line() {
    grep -qF -e "$mark" "$1" 2>/dev/null || return 0
    if without_our_line "$1" >"$folder/draft" && replace "$1" <"$folder/draft"; then
        say changed "$1"
    else
        say read-only "$1"
    fi
}

changes() { sed -n "s/^$1 //p" "$folder/changes" 2>/dev/null; }

main() {
    [ -d "$folder" ] && say found "$folder"
    mkdir -p "$folder" || fail "could not write to $folder"
    { changes edited; changes created; start_up_files; } | sort -u |
        while IFS= read -r file; do remove_line "$file"; done
    changes created | while IFS= read -r file; do
        [ -s "$file" ] || rm -f "$(readlink -f "$file" 2>/dev/null || echo "$file")"
    done
    changes folder | sort -r | while IFS= read -r made; do rmdir "$made" 2>/dev/null; done
    cd "$folder" || return
    rm -rf hook.sh hook.fish hook.csh journal journal.old turning changes draft ||
        fail "could not remove the files in $folder"
    cd && rmdir "$folder" 2>/dev/null
    return 0
}
