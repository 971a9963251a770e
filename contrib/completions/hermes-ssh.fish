# Follows the part that clap generates.

# Prints the hosts or sessions that can stand at the cursor of a program, and fails where none can.
function __hermes_names --argument-names program
    set -l before (commandline --current-process --tokenize --cut-at-cursor)
    set -l word (commandline --current-token --cut-at-cursor)
    hermes-anchor completions fish -- $program $before[2..] "$word" 2>/dev/null
end

set -l takes_name '__hermes_names hermes-anchor >/dev/null'
complete -c hermes-anchor -n $takes_name -f -k -a '(__hermes_names hermes-anchor)'
complete -c hermes-anchor -n $takes_name -l host -l session -x -k -a '(__hermes_names hermes-anchor)'

complete -c hermes-ssh --wraps ssh
complete -c hermes-ssh -a '(__hermes_names hermes-ssh)'
