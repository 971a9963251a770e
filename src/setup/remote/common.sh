# shellcheck shell=sh disable=SC2034
# Shared by the scripts that run on a server. They report with "say KEY VALUE".

folder=$HOME/.hermes-ssh
mark='# added by hermes-anchor install'
shell=${SHELL:-/bin/sh}
shell_name=${shell##*/}
case $shell_name in
fish) family=fish ;;
csh | tcsh | bsd-csh) family=csh ;;
*sh | *sh[0-9]* | busybox) family=posix ;;
*) family=other ;;
esac

say() { printf 'hermes:%s=%s\n' "$1" "$2"; }

fail() {
    say error "$1"
    exit 1
}

# Gives file $1 the content on stdin in one step, keeping links and modes.
replace() {
    target=$(readlink -f "$1" 2>/dev/null) || target=$1
    copy=$target.hermes-$$
    if [ -e "$target" ]; then
        [ -w "$target" ] && cp -p "$target" "$copy"
    else
        (umask 077 && : >"$copy")
    fi 2>/dev/null && cat >"$copy" && mv -f "$copy" "$target" && return
    rm -f "$copy"
    return 1
}

# Prints file $1 without our line, and every other byte as it is.
without_our_line() {
    [ -e "$1" ] || return 0
    at=$(LC_ALL=C awk -v mark="$mark" 'index($0, mark) { print NR; exit }' "$1") || return
    [ "${at:-1}" = 1 ] || head -n "$((at - 1))" "$1"
    tail -n "+$((${at:-0} + 1))" "$1"
}

# Prints the start-up files in which the login shell should load the hook.
start_up_files() {
    case $shell_name in
    bash | rbash)
        echo "$HOME/.bashrc"
        for profile in .bash_profile .bash_login .profile; do
            [ -e "$HOME/$profile" ] && break
        done
        grep -q '^[^#]*\.bashrc' "$HOME/$profile" 2>/dev/null || echo "$HOME/$profile"
        ;;
    zsh)
        # A ZDOTDIR that ~/.zshenv sets comes too late to move that file itself.
        if grep -q '^[^#]*ZDOTDIR=' "$HOME/.zshenv" 2>/dev/null; then
            echo "$HOME/.zshenv"
        else
            # shellcheck disable=SC2016
            "$shell" -fc 'print -r -- "${ZDOTDIR:-$HOME}/.zshenv"' | tail -n 1
        fi
        ;;
    fish) echo "${XDG_CONFIG_HOME:-$HOME/.config}/fish/conf.d/00-hermes-ssh.fish" ;;
    tcsh | csh | bsd-csh)
        if [ -e "$HOME/.tcshrc" ]; then echo "$HOME/.tcshrc"; else echo "$HOME/.cshrc"; fi
        ;;
    *) echo "$HOME/.profile" ;;
    esac
}

hook_line() {
    case $family in
    fish) echo "test -r ~/.hermes-ssh/hook.fish; and source ~/.hermes-ssh/hook.fish $mark" ;;
    csh) echo "if (-r ~/.hermes-ssh/hook.csh) source ~/.hermes-ssh/hook.csh $mark" ;;
    *) echo "if [ -r ~/.hermes-ssh/hook.sh ]; then . ~/.hermes-ssh/hook.sh; fi $mark" ;;
    esac
}

# Reports how context can reach this account.
probe() {
    say family "$family"
    say shell "$shell_name"
    say line "$(hook_line)"
    # dash drops the X-Hermes variables, but its own start-up environment has them.
    arrived=$(env && cat /proc/$$/environ "/proc/$PPID/environ" 2>/dev/null | tr '\0' '\n')
    for carrier in named locale; do
        case $arrived in *"|via=$carrier"*) say passes "$carrier" ;; esac
    done
    case $arrived in *X-Hermes-Session-Id=*) say passes plain ;; esac

    seen=$(
        unset SHLVL HERMES_ANCHOR_SESSION HERMES_ANCHOR_CONTEXT
        LC_HERMES_CONTEXT='v=1|session=hermes-probe' "$shell" -c 'env' 2>/dev/null
    )
    case $seen in *HERMES_ANCHOR_SESSION=hermes-probe*) say commands seen ;; esac

    # Clones share their machine-id and keys, but not a boot.
    boot=$(cat /proc/sys/kernel/random/boot_id 2>/dev/null) &&
        say machine "$boot $(uname -n) $(readlink /proc/$$/ns/net) ${SSH_CONNECTION##* }"
    return 0
}
