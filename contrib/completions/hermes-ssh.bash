# shellcheck shell=bash
# hermes-ssh completes as ssh does. bash-completion loads that on first use.
_hermes_ssh_complete() {
    complete -p ssh &>/dev/null || _comp_load ssh 2>/dev/null || _completion_loader ssh 2>/dev/null
    [[ $(complete -p ssh 2>/dev/null) =~ -F\ ([^ ]+) ]] && "${BASH_REMATCH[1]}" ssh "${@:2}"
}
complete -o default -F _hermes_ssh_complete hermes-ssh
