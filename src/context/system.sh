# shellcheck shell=sh
# Prints "ID VERSION INIT" for this server, with "-" for what it does not say. It only reads.
system_report() (
    # os-release is meant to be sourced, but it is only read here, so nothing in it runs.
    os_release() {
        cat /etc/os-release 2>/dev/null || cat /usr/lib/os-release 2>/dev/null
    }
    value_of() {
        os_release | sed -n "s/^$1=[\"']*\([A-Za-z0-9._-]*\).*/\1/p" | tail -n 1
    }
    id=$(value_of ID)
    version=$(value_of VERSION_ID)
    if [ -z "$id" ]; then
        id=$(uname -s)
        case $id in
        Darwin) version=$(sw_vers -productVersion 2>/dev/null) ;;
        *) version=$(uname -r) ;;
        esac
    fi
    if [ -d /run/systemd/system ]; then
        init=systemd
    elif [ -d /run/openrc ]; then
        init=openrc
    else
        init=$(cat /proc/1/comm 2>/dev/null)
    fi
    printf '%s %s %s\n' "${id:--}" "${version:--}" "${init:--}"
)
