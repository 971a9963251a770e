# shellcheck shell=sh
# Runs one test of OpenSSH's suite in fresh namespaces, and writes down what it found.
#   $1 the mode   $2 the test, with "-for-MODE" after it in a control run   $3 the results' folder
set -eu
mode=$1 name=${2%-for-*} results=$3
lab=/run/lab
regress=$lab/regress

hostname laptop
sh tests/it/lab/set-up.sh "$results/hermes-ssh" "$results/hermes-anchor"
cp -a /usr/lib/openssh/regress $regress
cp "$results/ssh-rsa" "$results/ssh-rsa.pub" $regress
cp tests/openssh-suite/ssh-with-proxy tests/openssh-suite/builtin-adapted $lab/bin
mkdir $lab/results
mount --bind "$results/$1/$2" $lab/results
cd $regress

# The suite's sshd uses PAM, notes logins in /var/log and puts agents' sockets in /tmp.
for folder in /etc/pam.d /var/log /tmp; do mount --no-canonicalize -t tmpfs lab $folder; done
printf '%s required pam_permit.so\n' auth account session >/etc/pam.d/other

# The server's shell notes what each session brought, which shows that hermes-ssh was in its path.
task='run the regression suite'
: >$lab/sessions
echo "echo \"task=\$(/usr/bin/printenv X-Hermes-Task)\" >>$lab/sessions" >$lab/home/.bashrc

in_lab() {
    env -i PATH=$lab/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=$lab/home USER=root LOGNAME=root \
        SHELL=/bin/sh XDG_RUNTIME_DIR=$lab/runtime "$@"
}

in_lab hermes-anchor task "$task" >/dev/null
engine=openssh
case $mode in
plain) client=/usr/bin/ssh ;;
wrapper) client=$lab/bin/hermes-ssh ;;
builtin)
    client=$lab/bin/hermes-ssh engine=builtin
    case $name in kextype | *forward*) client=$lab/bin/builtin-adapted ;; esac
    ;;
proxy)
    client=$lab/bin/ssh-with-proxy
    in_lab hermes-anchor setup --proxy --yes >/dev/null
    ;;
esac

# The default key exchange would double the time. Each one still has its turn in `kextype`.
status=0
in_lab HERMES_SSH_ENGINE=$engine TEST_SSH_SSH="$client" TEST_SHELL=sh BUILDDIR=$regress OBJ=$regress \
    TEST_SSH_SFTPSERVER=/usr/lib/openssh/sftp-server TEST_SSH_UNSAFE_PERMISSIONS=1 \
    TEST_SSH_SSH_CONFOPTS='KexAlgorithms ^curve25519-sha256' \
    TEST_SSH_SSHD_CONFOPTS='AcceptEnv X-Hermes-*' \
    sh test-exec.sh $regress "$regress/$name.sh" || status=$?

sessions=$(wc -l <$lab/sessions)
with_context=$(grep -cx "task=$task" $lab/sessions) || :
echo "$with_context of $sessions sessions had context" >$lab/results/sessions
{
    grep -hs '^FAIL: ' failed-regress.log | sort -u | grep . ||
        [ $status = 0 ] || echo "ended with status $status"
    grep -o '^SKIPPED.*' $lab/results/output || :
    if [ "$mode" != plain ] && [ "$sessions" -gt 0 ] && [ "$with_context" = 0 ]; then
        echo "no session had context"
    fi
} >$lab/results/findings
for log in failed-*.log; do
    [ ! -f "$log" ] || cat "$log" >"$lab/results/$log"
done
