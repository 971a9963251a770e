# shellcheck shell=sh disable=SC2154
# Follows edit.sh. With all_hosts=yes, the hook goes even if other hosts use it.

changes() { sed -n "s/^$1 //p" "$folder/changes" 2>/dev/null; }

remove_line() {
    grep -qF -e "$mark" "$1" 2>/dev/null || return 0
    if [ ! -w "$1" ]; then
        say read-only "$1"
        return
    fi
    rewrite "$1" without_our_line "$1"
    say changed "$1"
}

remove_if_empty() { [ -s "$1" ] || rm -f "$(readlink -f "$1" 2>/dev/null || echo "$1")"; }

remove_folder() { rmdir "$1" 2>/dev/null; }

# Prints journal $1 without this host's lines.
without_this_host() {
    tab=$(printf '\t')
    sed "/^\([^$tab]*$tab\)\{5\}$(echo "$host" | sed 's/[.]/[.]/g')$tab/d" "$1"
}

turn_off_for_this_host() {
    writing_to "$folder" replace_own_file "$folder/hosts" hosts_with removed
    for journal in "$folder/journal" "$folder/journal.old"; do
        [ -e "$journal" ] || continue
        writing_to "$folder" replace_own_file "$journal" without_this_host "$journal"
    done
}

remove_everything() {
    # These go first, which makes room on a full disk. Our line does nothing without them.
    for name in hook.sh hook.fish hook.csh journal journal.old turning hosts draft; do
        writing_to "$folder" rm -rf "${folder:?}/$name"
    done
    for_each_line remove_line "$({ changes edited; changes created; start_up_files; } | sort -u)"
    for_each_line remove_if_empty "$(changes created)"
    for_each_line remove_folder "$(changes folder | sort -r)"
    rm -f "$folder/changes"
}

main() {
    [ -d "$folder" ] && say found "$folder"
    umask 077
    lock
    users=$(other_hosts | sed -n 's/^installed \([^ ]*\).*/\1/p')
    if [ -n "$users" ] && [ "$all_hosts" != yes ]; then
        turn_off_for_this_host
        for user in $users; do say shared-with "$user"; done
    else
        remove_everything
    fi
    unlock
}
