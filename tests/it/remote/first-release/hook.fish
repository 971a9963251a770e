# Runs hermes-hook.sh, found at ~/.hermes-ssh/hook.sh, on behalf of fish.

function hermes_context --description 'Print the [AGENT CONTEXT] header'
    env HERMES_HOOK_MODE=load sh -c '. ~/.hermes-ssh/hook.sh; hermes_context'
end

function __hermes_arrive
    set -l mode command
    status is-interactive; and set mode login
    set -l found (env HERMES_HOOK_MODE=$mode sh -c '. ~/.hermes-ssh/hook.sh; _hermes_report')
    set -e -g LC_HERMES_CONTEXT HERMES_ANCHOR_CARRIED
    set -e -g HERMES_ANCHOR_SESSION HERMES_ANCHOR_TASK HERMES_ANCHOR_HOST HERMES_ANCHOR_CONTEXT
    if test -n "$found[2]"
        set -gx HERMES_ANCHOR_SESSION $found[2]
        set -gx HERMES_ANCHOR_TASK $found[3]
        set -gx HERMES_ANCHOR_HOST $found[4]
        set -gx HERMES_ANCHOR_CONTEXT $found[5]
    end
    if test "$found[1]" = ssh; and not functions -q ssh
        function ssh
            env HERMES_HOOK_MODE=load sh -c '. ~/.hermes-ssh/hook.sh; _hermes_ssh "$@"' sh $argv
        end
    end
end

__hermes_arrive
functions -e __hermes_arrive
