# shellcheck shell=sh
# Follows common.sh, system.sh, and a function "each_file" that runs its arguments on each
# file's number and path. It only reads, and sends no file's content.

# Prints when the inode of $1 last changed. Unlike the time of modification, no program can set that.
change_time() {
    for format in %.9Z %Z; do
        time=$(stat -L -c "$format" "$1" 2>/dev/null) || break
        case $time in *[!0-9.]* | '') ;; ??????????*) echo "$time" && return ;; esac
    done
    stat -L -f %Fc "$1" 2>/dev/null || date -r "$1" +%s 2>/dev/null
}

file_state() {
    if [ -d "$2" ]; then
        say file "$1 folder"
    elif [ -e "$2" ]; then
        say file "$1 $(change_time "$2")"
    elif [ -L "$2" ]; then
        say file "$1 unknown"
    else
        parent=$2
        while [ -n "$parent" ] && [ "$parent" != . ] && [ ! -e "$parent" ]; do parent=${parent%/*}; done
        # What lies in a closed folder only seems to be missing.
        if [ -d "${parent:-/}" ] && [ ! -x "${parent:-/}" ]; then
            say file "$1 unknown"
        else
            say file "$1 missing"
        fi
    fi
}

failed_services() {
    if units=$(systemctl list-units --state=failed --no-legend --plain --no-pager 2>/dev/null); then
        say services known
    elif command -v rc-status >/dev/null; then
        units=$(rc-status --crashed 2>/dev/null)
        say services known
    fi
    printf '%s\n' "$units" | awk '{ print $1 ~ /^[A-Za-z0-9]/ ? $1 : $2 }' | head -n 50 |
        while read -r unit; do say failed "$unit"; done
}

main() {
    LC_ALL=C
    export LC_ALL
    cd 2>/dev/null || :
    say system "$(system_report)"
    say home "$PWD"
    say_identity
    failed_services
    each_file file_state
    if [ -r /proc/uptime ]; then
        say uptime "$(cut -d ' ' -f 1 /proc/uptime)"
    else
        say booted "$(sysctl -n kern.boottime 2>/dev/null | sed 's/^[^0-9]*\([0-9]*\).*/\1/')"
    fi
    # Last, so that it is read at once. A new process's folder has the present as its time,
    # by the same clock and program as the files.
    say now "$(change_time /proc/self || date +%s)"
}
