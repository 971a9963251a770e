# shellcheck shell=bash
# How 0.1.0/ was made. It ran in a lab with that release's programs, PostgreSQL, and the
# servers web1 (AcceptEnv LC_*) and db1 (no AcceptEnv). $1 is the folder to fill.
set -eu
out=$1
store=~/.hermes/persistent/context-anchor.db
web1=/run/lab/hosts/web1/home

mkdir -p .config/hermes-ssh .hermes/memories
printf '%s\n' 'auto_inject = yes' '' '[[Host]]  # as people type it' '  Match = web*' \
    '  Label = PRODUCTION' '  forward = on' '' '[[host]]' 'match = "db1"' 'send = "full"' \
    >.config/hermes-ssh/config.toml
printf 'The office is on VLAN 40' >.hermes/memories/MEMORY.md

# History, from before the switch to PostgreSQL.
url=$CONTEXT_ANCHOR_DATABASE_URL
export CONTEXT_ANCHOR_DATABASE_URL=
export HERMES_SESSION_ID=first
hermes-anchor task 'harden sshd'
hermes-anchor install web1 db1
ssh web1 'touch keys.conf'

export CONTEXT_ANCHOR_DATABASE_URL=$url HERMES_SESSION_ID=second
hermes-anchor task '升级 nginx'
hermes-anchor mission 'Move the office to VLAN 40'
hermes-anchor fact gateway=10.0.40.1
hermes-anchor fact gone=1
hermes-anchor fact --remove gone
hermes-anchor memory --host web1 add 'never restart nginx here'
ssh web1 'PGPASSWORD=hunter2 true'
ssh web1 'exit 3' || true
ssh db1 uptime
ssh -f web1 true
hermes-anchor hook hermes <<<'{"event":"subagent","session":"child","parent":"second","text":"Check the certificates"}'
hermes-anchor hook hermes <<<'{"event":"prompt","session":"chat","text":"Rotate the backup keys"}'
hermes-anchor hook hermes <<<'{"event":"tool","session":"chat","tool":"write_file","args":{"path":"/etc/motd"},"result":{}}'
HERMES_SESSION_ID=pruned ssh web1 echo pruned
hermes-anchor prune --session pruned
(
    export HERMES_REAL_HOME=/run/lab/desktop HERMES_SESSION_ID=theirs
    unshare --uts sh -c 'hostname desktop; hermes-anchor task "rotate logs"; ssh db1 echo theirs; hermes-anchor sync'
)
# A row that this release skips.
psql "$url" -c "UPDATE anchor_hub SET head = head + 1;
    INSERT INTO anchor_items SELECT 'record/skipped', head, 3, '', '{}' FROM anchor_hub"
hermes-anchor sync
while pgrep --ns $$ --nslist net -f ^hermes-anchor-sync >/dev/null; do sleep 0.1; done
pg_dump "$url" --no-owner --inserts | grep -v '^--\|^$\|^.\(un\)\?restrict' >"$out/postgresql.sql"

# With the server out of reach: one record in the outbox, one left running, and one in the spool.
export CONTEXT_ANCHOR_DATABASE_URL=postgresql://localhost:1/none
ssh web1 echo unsent
ssh web1 'echo up; exec sleep 60' >up &
until [ -s up ]; do sleep 0.1; done
kill -9 $!
while pgrep --ns $$ --nslist net -f ^hermes-anchor-sync >/dev/null; do sleep 0.1; done
export CONTEXT_ANCHOR_DATABASE_URL=
python3 -c "import sqlite3, subprocess
store = sqlite3.connect('$store')
store.execute('BEGIN IMMEDIATE')
subprocess.run(['ssh', 'web1', 'echo spooled'])
store.close()"
test ! -e "$store-wal"
cp -r "$store" "${store%.db}.spool" .config/hermes-ssh/config.toml "$out"

# What the release itself reads from those files.
hermes-anchor log --json >"$out/log.jsonl"
hermes-anchor export "$out/export.jsonl"
hermes-anchor session list --json >"$out/sessions.jsonl"
for HERMES_SESSION_ID in first second child chat theirs; do
    hermes-anchor show --json --memory
done >"$out/show.jsonl"

cp $web1/.hermes-ssh/journal "$out/journal"
tar -C $web1 -czf "$out/server-home.tar.gz" .bashrc .profile .hermes-ssh

unset HERMES_SESSION_ID
export HOME=/run/lab/person
mkdir -p ~/.ssh ~/.hermes ~/.claude ~/.codex
cd
printf '# mine\nalias ll="ls -l"\n' >.bashrc
printf 'Host web1\r\n  User deploy\r\n' >.ssh/config
printf '# mine\nplugins:\n  enabled: [other]\n' >.hermes/config.yaml
printf '{\n    "model": "opus"\n}\n' >.claude/settings.json
printf 'model = "o3" # mine\n' >.codex/config.toml
tar -czf "$out/before-setup.tar.gz" .
hermes-anchor setup --proxy --yes
mv .local/share/hermes-ssh/setup.json "$out"
tar -czf "$out/after-setup.tar.gz" .
