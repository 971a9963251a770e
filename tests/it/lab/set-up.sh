# shellcheck shell=sh
# Furnishes a lab's fresh namespaces. The arguments are the programs under test.
set -eu
PATH=/usr/sbin:/usr/bin:/sbin:/bin
mount --make-rprivate /
ip link set lo up
mount -t tmpfs -o mode=755,size=4g lab /run
cd /run
mkdir -p sshd lab/bin lab/link lab/etc/ssh lab/hosts lab/home/.ssh
cd lab
mkdir -m 1777 tmp
mkdir -m 700 runtime
chmod 700 home/.ssh

for program; do
    : >"bin/${program##*/}"
    mount --bind "$program" "bin/${program##*/}"
done

echo 'root:x:0:0::/run/lab/home:/bin/bash' >etc/passwd
grep -v '^root:' /etc/passwd >>etc/passwd
cp /etc/group /etc/shells etc/
echo 'root:*:19000::::::' >etc/shadow
printf '127.0.0.1 localhost laptop\n::1 localhost\n' >etc/hosts
# Debian's client default, and the cheapest key exchange.
cat >etc/ssh/ssh_config <<END
Include /etc/ssh/mode.conf
Host *
  SendEnv LANG LC_*
  KexAlgorithms curve25519-sha256
END
: >etc/ssh/mode.conf
for file in passwd group shadow shells hosts ssh; do
    mount --bind "etc/$file" "/etc/$file"
done
# A sandboxed command's records wait here, and another lab must not take them for its own.
mkdir -p /tmp/hermes-ssh-0
chmod 700 /tmp/hermes-ssh-0
mount -t tmpfs -o mode=700 lab /tmp/hermes-ssh-0
# Whatever this machine runs at login is not the lab's.
mount -t tmpfs lab /etc/profile.d

ssh-keygen -q -t ed25519 -N '' -f home/.ssh/id_ed25519
: >home/.ssh/config
