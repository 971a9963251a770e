# Runs hermes-hook.sh, found at ~/.hermes-ssh/hook.sh, on behalf of tcsh.

alias hermes_context 'env HERMES_HOOK_MODE=load sh -c '\''. ~/.hermes-ssh/hook.sh; hermes_context "$@"'\'' sh'

set _hermes_mode = command
if ($?prompt) set _hermes_mode = login
# tcsh drops empty lines, so each comes with a mark before it.
set _hermes_found = ("`env HERMES_HOOK_MODE=$_hermes_mode sh -c '. ~/.hermes-ssh/hook.sh; _hermes_report ='`")
unsetenv LC_HERMES_CONTEXT HERMES_ANCHOR_CARRIED
unsetenv HERMES_ANCHOR_SESSION HERMES_ANCHOR_TASK HERMES_ANCHOR_HOST HERMES_ANCHOR_CONTEXT
if ($#_hermes_found == 5) then
    if ($%_hermes_found[2] > 1) then
        setenv HERMES_ANCHOR_SESSION ${_hermes_found[2]:s/=//:q}
        setenv HERMES_ANCHOR_TASK ${_hermes_found[3]:s/=//:q}
        setenv HERMES_ANCHOR_HOST ${_hermes_found[4]:s/=//:q}
        setenv HERMES_ANCHOR_CONTEXT ${_hermes_found[5]:s/=//:q}
    endif
    if ("$_hermes_found[1]" == "=ssh" && "`alias ssh`" == "") then
        alias ssh 'env HERMES_HOOK_MODE=load sh -c '\''. ~/.hermes-ssh/hook.sh; _hermes_ssh "$@"'\'' sh'
    endif
endif
unset _hermes_mode _hermes_found
