# shellcheck shell=bash
# Follows the part that clap generates, which defines _hermes_anchor for a stand-in name.
complete -r hermes_anchor

# Adds the hosts or sessions that can stand at the cursor of program $1, and fails where none
# can. $2 is the text that bash replaces. The endings arrive quoted, one to a line.
_hermes_names() {
    local endings ending
    # The dot keeps a last ending that is empty, as that of a name typed in full is.
    endings=$(hermes-anchor completions bash -- "$1" "${COMP_LINE:0:COMP_POINT}" 2>/dev/null &&
        echo .) || return
    while IFS= read -r ending; do
        COMPREPLY+=("$2$ending")
    done < <(printf %s "$endings")
}

_hermes_anchor_complete() {
    COMPREPLY=()
    if _hermes_names hermes-anchor "$2"; then
        # No file can stand here. bash 3 has no compopt.
        compopt +o default +o bashdefault 2>/dev/null || :
    else
        _hermes_anchor "$@"
    fi
}
complete -o bashdefault -o default -F _hermes_anchor_complete hermes-anchor

# hermes-ssh also completes as ssh does. bash-completion loads that on first use.
_hermes_ssh_complete() {
    COMPREPLY=()
    complete -p ssh &>/dev/null || _comp_load ssh 2>/dev/null || _completion_loader ssh 2>/dev/null
    [[ $(complete -p ssh 2>/dev/null) =~ -F\ ([^ ]+) ]] && "${BASH_REMATCH[1]}" ssh "${@:2}"
    _hermes_names hermes-ssh "$2" || :
}
complete -o default -F _hermes_ssh_complete hermes-ssh
