# shellcheck shell=sh disable=SC2154,SC2317
# Runs one of hermes-ssh's programs, also after it has moved. `hermes-anchor setup` writes
# this file, with the variables hermes_name, hermes_links and hermes_home above.

# The alias puts this folder on the PATH only to get here.
case $0 in */ssh) PATH=${PATH#"${0%/*}":} ;; esac

hermes_link=$hermes_links/$hermes_name
if [ -x "$hermes_link" ]; then
    exec "$hermes_link" "$@"
fi

# Sets hermes_found to the first program called $1, in the folders $2, that passes test $3.
hermes_find() {
    hermes_rest=$2:
    while [ -n "$hermes_rest" ]; do
        hermes_found=${hermes_rest%%:*}/$1
        hermes_rest=${hermes_rest#*:}
        # A relative folder would let any project that is open supply the program.
        case $hermes_found in /*) ;; *) continue ;; esac
        if [ -f "$hermes_found" ] && [ -x "$hermes_found" ] && "$3"; then
            return 0
        fi
    done
    return 1
}

# shellcheck disable=SC3013
hermes_is_another() {
    [ ! "${hermes_found%/*}" -ef "${0%/*}" ] && [ ! "$hermes_found" -ef "$0" ]
}

# Whatever hermes-anchor is asked, it first points the broken links at itself.
hermes_runs() {
    hermes_is_another && [ -x "${hermes_found%/*}/hermes-ssh" ] &&
        "$hermes_found" --version </dev/null >/dev/null 2>&1
}

# An agent that a desktop starts may have few of these on its PATH.
hermes_usual=$hermes_home/.local/bin:$hermes_home/.cargo/bin:/usr/local/bin:/opt/homebrew/bin:/usr/bin
if hermes_find hermes-anchor "$PATH:$hermes_usual" hermes_runs; then
    # The ProxyCommand names the link, which stays broken in a read-only home.
    if [ "${1-}" = --proxy-check ] && [ ! -x "$hermes_link" ]; then
        exit 1
    fi
    exec "${hermes_found%/*}/$hermes_name" "$@"
fi

# Nothing is installed. A hook then has no answer, and ssh is plain ssh.
if [ "$hermes_name" != hermes-ssh ] || [ "${1-}" = --proxy-check ]; then
    exit 1
fi
if hermes_find ssh "$PATH" hermes_is_another; then
    exec "$hermes_found" "$@"
fi
echo "ssh: command not found" >&2
exit 127
