# Follows the part that clap generates, which defines _hermes-anchor.

# Adds the hosts or sessions that can stand at the cursor of program $1, and fails where none can.
_hermes_names() {
    local listed expl
    listed=$(hermes-anchor completions zsh -- $1 "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null) ||
        return
    local -a names=(${(f)listed})
    compset -P 1 '--*='
    _wanted -V names expl name compadd -a names
    return 0
}

_hermes_anchor_complete() {
    local before=$compstate[nmatches]
    _hermes_names hermes-anchor || _hermes-anchor "$@"
    (( compstate[nmatches] > before ))
}

# hermes-ssh also completes as ssh does.
_hermes_ssh_complete() {
    local before=$compstate[nmatches] service=ssh
    _hermes_names hermes-ssh
    _ssh "$@"
    (( compstate[nmatches] > before ))
}

compdef _hermes_anchor_complete hermes-anchor
compdef _hermes_ssh_complete hermes-ssh

# As a file under fpath, this is loaded by the first Tab, which it has to answer too.
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    $_comps[$service] "$@"
fi
