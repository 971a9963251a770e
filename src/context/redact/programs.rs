//! The few programs whose habits no rule of shape can guess.

use super::is_in;
use super::split::Word;

#[derive(Clone, Copy, Default)]
pub struct Habits {
    /// The letters of short flags whose value is a secret.
    pub flags: &'static str,
    /// The value of its `-p` is a password only if it is joined to the flag.
    pub joins_password: bool,
    /// It takes `user/password`, as Oracle's tools do.
    pub has_slashed_login: bool,
    /// Its `-p` is no password, and its `-u a:b` names a user and a group.
    pub has_ordinary_flags: bool,
    /// Its arguments are names, paths or patterns, even those that say "password".
    pub has_ordinary_words: bool,
    /// Its later arguments may be another command.
    pub wraps: bool,
}

const SECRET_FLAGS: [(&str, &str); 10] = [
    (
        "sshpass useradd usermod mongo mongosh mongodump mongorestore mongoexport mongoimport",
        "p",
    ),
    ("redis-cli valkey-cli redis-benchmark keydb-cli", "a"),
    (
        "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldapcompare ldapmodrdn",
        "w",
    ),
    ("ldappasswd", "wsa"),
    ("slappasswd", "s"),
    (
        "ipmitool sqlcmd bcp zip unzip mosquitto_pub mosquitto_sub",
        "P",
    ),
    ("ssh-keygen", "NP"),
    (
        "snmpwalk snmpget snmpset snmpbulkwalk snmpgetnext snmptable snmptrap",
        "cAX",
    ),
    ("enc aes-256-cbc aes-128-cbc des3", "kK"),
    ("add-generic-password add-internet-password", "w"),
];
const WRAPPERS: &str = "sudo doas runuser env time timeout nohup nice watch xargs find ssh docker \
    podman docker-compose kubectl lxc pct tmux screen strace systemd-run do then else if while";
const ORDINARY_FLAGS: &str = "mkdir cp mv install rsync scp sftp tar diff patch git ps top lsof ss \
    netstat journalctl systemctl loginctl read cargo nmap sort iptables ip6tables chown psql \
    pg_dump pg_restore pgrep pkill pidstat renice rmdir sed date logger zfs";
const ORDINARY_WORDS: &str = "grep egrep fgrep zgrep rg ag locate awk sed man which cat less ls cd \
    rm mv cp chmod chown touch mkdir unset export printenv read git systemctl journalctl apt \
    apt-get dnf yum brew getent cut";

/// The habits of a program that is known to take secrets.
pub fn with_secrets(name: &str) -> Option<Habits> {
    if !may_be_listed(name) {
        return None;
    }
    let mut habits = Habits::default();
    if let Some((_, flags)) = SECRET_FLAGS.iter().find(|(names, _)| is_in(names, name)) {
        habits.flags = flags;
        habits.wraps = name == "sshpass";
    } else if name.starts_with("mysql")
        || name.starts_with("mariadb")
        || is_in("7z 7zr 7za 7zz rar unrar", name)
    {
        habits.joins_password = true;
    } else if is_in("sqlplus sqlldr rman expdp impdp exp imp dgmgrl", name) {
        habits.has_slashed_login = true;
    } else if name != "curl" {
        return None;
    }
    Some(habits)
}

/// The habits of a common program that is known to take none.
pub fn ordinary(name: &str) -> Option<Habits> {
    if !may_be_listed(name) {
        return None;
    }
    let wraps = is_in(WRAPPERS, name);
    let habits = Habits {
        has_ordinary_flags: wraps || is_in(ORDINARY_FLAGS, name),
        has_ordinary_words: is_in(ORDINARY_WORDS, name),
        wraps,
        ..Habits::default()
    };
    (habits.has_ordinary_flags || habits.has_ordinary_words).then_some(habits)
}

/// Spares paths, numbers and patterns the search through each list.
fn may_be_listed(name: &str) -> bool {
    let is_plain =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    name.len() > 1 && name.bytes().all(is_plain)
}

/// A word after which a wrapper's own flags go on.
pub fn is_wrappers_verb(word: &str) -> bool {
    is_in("exec run create compose container service", word)
}

/// If `words` start with a command whose secret has no flag, which of its arguments that is.
pub fn secret_position(words: &[Word], before: &str) -> Option<usize> {
    match (name(before), name(words.first()?.text)) {
        ("vault" | "bao", "login" | "auth") | ("operator", "unseal") => Some(1),
        (
            _,
            "wpa_passphrase" | "add_user" | "change_password" | "authenticate_user" | "radtest",
        ) => Some(2),
        (_, "-setairportnetwork") => Some(3),
        ("alias", "set") => Some(4),
        (_, "htpasswd" | "mosquitto_passwd") => {
            let flags = words[1..]
                .iter()
                .take_while(|word| word.text.starts_with('-'));
            let letters: String = flags.map(|word| word.text).collect();
            // With `-n` there is no file.
            let position = if letters.contains('n') { 2 } else { 3 };
            letters.contains('b').then_some(position)
        }
        _ => None,
    }
}

/// `/usr/bin/passwd` is a program, and `/etc/passwd` is not.
pub fn name(word: &str) -> &str {
    match word.rsplit_once('/') {
        Some((folder, name)) if folder.ends_with("bin") || folder == "." => name,
        _ => word,
    }
}
