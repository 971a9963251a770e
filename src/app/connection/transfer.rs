//! The record of an scp, sftp or rsync that no agent's hook has seen.

use crate::app::Current;
use crate::command::{self, Reach};
use crate::context::Masked;
use crate::store::Record;
use crate::sys::ancestry;

const PROGRAMS: [&str; 3] = ["scp", "sftp", "rsync"];
/// The program starts ssh, which may start a shell and then our ProxyCommand.
/// One more is the process that started the program.
const NEAREST: usize = 4;

/// The remote command says little, and for sftp nothing, so the program's own arguments are read.
pub fn record(current: &Current, alias: &str, task: Option<Masked>) -> Option<Record> {
    let mut ancestors = ancestry::ancestors().take(NEAREST);
    let program = ancestors
        .find(|pid| ancestry::name(*pid).is_some_and(|n| PROGRAMS.contains(&n.as_str())))?;
    // Ansible copies its modules this way. The record of its run tells what they did.
    if ancestors
        .next()
        .and_then(ancestry::name)
        .is_some_and(|name| name.starts_with("ansible"))
    {
        return None;
    }
    let words = ancestry::command_line(program)?;
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let line = shlex::try_join(words.iter().map(|word| &**word)).ok()?;
    let mut remotes = command::analyse(&line).remotes.into_iter();
    let remote = remotes.find(|remote| {
        let host = remote.destination.host.as_ref();
        host.is_some_and(|host| host.eq_ignore_ascii_case(alias))
    })?;
    let Reach::Transfer(transfer) = &remote.reach else {
        return None;
    };
    Some(current.transfer_record(&remote, transfer, task))
}
