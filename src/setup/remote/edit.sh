# shellcheck shell=sh disable=SC2154
# Follows common.sh. Changes files in a home that other hosts may share, on a disk that may
# be full. "address" is a hash of the address at which the client reached this host.

# describe_failure reads the tools' messages.
export LC_ALL=C
draft=$folder/draft.$host.$$
newline='
'

describe_failure() {
    case $1 in
    *"No space left"*) echo "the server's disk is full" ;;
    *[Qq]"uota exceeded"*) echo "the disk quota there is used up" ;;
    *"Read-only"* | *"Permission denied"*) echo "it is read-only" ;;
    "") echo "the server's disk did not keep what was written" ;;
    *) printf '%s\n' "${1%%"$newline"*}" ;;
    esac
}

# Runs the command after $1, which writes to $1. If it fails, so does the script.
writing_to() {
    written=$1
    shift
    errors=$("$@" 2>&1) || fail "could not write to $written: $(describe_failure "$errors")"
}

# Calls function $1 with each line of $2.
for_each_line() {
    remaining=$2$newline
    while [ -n "$remaining" ]; do
        item=${remaining%%"$newline"*}
        remaining=${remaining#*"$newline"}
        [ -z "$item" ] || "$1" "$item"
    done
}

# The messages of cat name the cause of a failed write; those of dash's printf do not.
print_line() { printf '%s\n' "$1" | cat; }

# What root makes in another user's home is that user's.
give_to_owner() {
    [ "$(id -u)" = 0 ] || return 0
    # shellcheck disable=SC2012
    chown -R "$(ls -ndL "$HOME" | sed 's/^[^ ]* *[^ ]* *\([^ ]*\) *\([^ ]*\).*/\1:\2/')" "$1"
}

create_lock() {
    umask 077 && mkdir -p "$folder" && set -C && true >"$folder/lock"
}

# Waits for other installs in this home. A lock that keeps one holder for 20 seconds is stale.
lock() {
    waited=0 failures=0 holder=
    until errors=$(create_lock 2>&1); do
        if [ ! -e "$folder/lock" ]; then
            # Its holder may have just left.
            failures=$((failures + 1))
            [ "$failures" -lt 10 ] || fail "could not write to $folder: $(describe_failure "$errors")"
            continue
        fi
        previous=$holder
        holder=$(cat "$folder/lock" 2>/dev/null)
        [ "$holder" = "$previous" ] || waited=0
        if sleep 0.1 2>/dev/null; then waited=$((waited + 1)); else sleep 1 && waited=$((waited + 10)); fi
        [ "$waited" -lt 200 ] || writing_to "$folder" rm -f "$folder/lock"
    done
    trap unlock EXIT
    trap 'exit 1' HUP PIPE TERM
    { echo "$host $$" >>"$folder/lock"; } 2>/dev/null
}

unlock() {
    trap - EXIT
    give_to_owner "$folder" 2>/dev/null
    rm -f "$draft" "$folder/lock"
    rmdir "$folder" 2>/dev/null
    return 0
}

# Keeps the output of a command as the draft, and checks that all of it is there.
write_draft() {
    "$@" >"$draft" && [ "$("$@" | cksum)" = "$(cksum <"$draft")" ]
}

# Gives our own file $1 the output of a command in one step, as a login may be reading it.
replace_own_file() {
    target=$(readlink -f "$1" 2>/dev/null) || target=$1
    shift
    if [ -e "$target" ]; then
        [ "$("$@" | cksum)" != "$(cksum <"$target")" ] || return 0
        cp -p "$target" "$draft" || return
    fi
    write_draft "$@" && mv -f "$draft" "$target"
}

spaces() { [ "$1" -le 0 ] || printf "%${1}s" "" | cat; }

cut_to_size() { dd if=/dev/null of="$1" bs=1 seek="$2" 2>/dev/null; }

# Gives the user's file $1 the draft's content in place, which alone keeps its owner, mode and
# hard links. The room is taken first, with spaces, so a full disk stops it before any change.
rewrite_in_place() {
    old_size=$(($(wc -c <"$1"))) && new_size=$(($(wc -c <"$draft"))) || return
    if ! spaces $((new_size - old_size)) >>"$1"; then
        cut_to_size "$1" "$old_size"
        return 1
    fi
    { cat "$draft" && spaces $((old_size - new_size)); } 1<>"$1" && cut_to_size "$1" "$new_size" && return
    # A copy-on-write disk needs room even to overwrite.
    mv "$draft" "$draft.saved"
    return 1
}

# Gives the user's file $1 the output of the command that follows.
rewrite() {
    rewritten=$1
    shift
    writing_to "$rewritten" write_draft "$@"
    errors=$(rewrite_in_place "$rewritten" 2>&1) && return
    outcome="it is as it was"
    [ -e "$draft.saved" ] && outcome="its content is in $draft.saved"
    fail "could not write to $rewritten: $(describe_failure "$errors"); $outcome"
}

# Prints file $1 without our line, and every other byte as it is.
without_our_line() {
    at=$(sed -n "/$mark/{=;q;}" "$1") || return
    [ "${at:-1}" = 1 ] || head -n "$((at - 1))" "$1" || return
    tail -n "+$((${at:-0} + 1))" "$1"
}

# Prints the lines of "hosts" about the others that share this home. A host that has been
# renamed is known by its address.
other_hosts() {
    grep -vF -e " $host " -e " $address" "$folder/hosts" 2>/dev/null
    return 0
}

# Prints the file "hosts", with this host in state $1: installed or removed.
hosts_with() { other_hosts && print_line "$1 $host $address"; }
