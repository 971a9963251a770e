//! Remote commands that speak a program's protocol, not a person's intent.

/// Whether `command` is the far end of scp, sftp, rsync, git or their like.
pub fn is_transfer(command: &str) -> bool {
    let words: Vec<&str> = command.split_ascii_whitespace().collect();
    (0..words.len()).any(|at| {
        let program = words[at].rsplit('/').next().unwrap_or_default();
        // Later in a command, a name alone may be only an argument: `which sftp-server`.
        let leads = at == 0 || matches!(words[at - 1], "sudo" | "exec" | "&&");
        let rest = &words[at + 1..];
        let next = rest.first().copied().unwrap_or_default();
        let mut flags = rest.iter().take(8).take_while(|word| word.starts_with('-'));
        match program.trim_matches(['\'', '"']) {
            "scp" => flags.any(|flag| matches!(*flag, "-t" | "-f" | "-pf" | "-pt" | "-qt")),
            "git" => matches!(next, "upload-pack" | "receive-pack" | "upload-archive"),
            "git-upload-pack"
            | "git-receive-pack"
            | "git-upload-archive"
            | "git-annex-shell"
            | "git-lfs-authenticate"
            | "git-lfs-transfer" => leads || next.starts_with('\''),
            "sftp-server" | "internal-sftp" => leads,
            "hg" => rest.ends_with(&["serve", "--stdio"]),
            "svnserve" => next == "-t",
            "borg" => next == "serve",
            "unison" => next == "-server",
            "docker" => rest.ends_with(&["system", "dial-stdio"]),
            other => other.contains("rsync") && next == "--server",
        }
    })
}

#[cfg(test)]
mod tests {
    use super::is_transfer;

    #[test]
    fn tells_transfers_from_commands() {
        for transfer in [
            "scp -v -r -t -- /tmp",
            "rsync --server --sender -e.LsfxCIvu . x",
            "mkdir -p d && sudo /opt/bin/rsync --server -e.L . d",
            "git-upload-pack 'repo.git'",
            "/usr/lib/openssh/sftp-server",
        ] {
            assert!(is_transfer(transfer), "{transfer}");
        }
        for command in [
            "scp file other:",
            "rsync -a a b",
            "git pull",
            "which git-upload-pack",
            "ls -l /usr/lib/openssh/sftp-server",
        ] {
            assert!(!is_transfer(command), "{command}");
        }
    }
}
