mod command_line;
mod context;
mod failures;
mod faults;
mod reuse;
mod reuse_parity;
pub mod ssh_config;

use crate::lab::{Lab, Mode};
use crate::{assert_has, parity};

crate::terminal_parity!(Mode::Wrapper);

#[test]
fn scripts_behave_as_in_plain_ssh() {
    parity::compare_scripts(Mode::Wrapper, &[]);
}

#[test]
fn it_never_calls_itself() {
    let lab = Lab::new();
    lab.server("web1");
    lab.write("script/ssh", "#!/bin/sh\nexec hermes-ssh \"$@\"");
    lab.write("detour/ssh", "#!/bin/bash\nexec ~/copy/ssh \"$@\"");
    lab.ok("mkdir copy && cp ../bin/hermes-ssh copy/ssh && chmod +x */ssh");
    let path = "PATH=~/script:~/detour:~/copy:$PATH:~/script";
    let output = lab.ok(&format!("{path}; ssh web1 printenv X-Hermes-Host"));
    assert_eq!(output, "laptop\n");
    assert_eq!(lab.log().len(), 1);
}

#[test]
fn with_nothing_to_add_it_becomes_ssh() {
    let lab = Lab::new();
    lab.server("web1");
    for call in [
        "ssh -N web1",
        "HERMES_SSH_DISABLE=1 ssh web1 sleep 60",
        "ssh -s web1 sftp",
    ] {
        lab.ok(&format!(
            "{call} < <(sleep 60) & until [ \"$(readlink /proc/$!/exe)\" = /usr/bin/ssh ]; do sleep 0.02; done; kill $!"
        ));
    }
    assert!(lab.log().is_empty());
}

#[test]
fn real_tools_work_through_it() {
    let lab = parity::lab(Mode::Plain);
    lab.write("play.yml", include_str!("play.yml"));
    lab.ok("head -c 3000000 /dev/urandom >file
            export HERMES_SESSION_ID=agent
            ANSIBLE_SSH_EXECUTABLE=hermes-ssh ansible-playbook -i web1, play.yml &&
            scp -S hermes-ssh web1:copied by-scp && cmp file by-scp &&
            rsync -e hermes-ssh web1:copied by-rsync && cmp file by-rsync &&
            echo 'get copied by-sftp' | sftp -S hermes-ssh -b - web1 && cmp file by-sftp &&
            ssh web1 git init -q --bare r && GIT_SSH_COMMAND=hermes-ssh git clone -q web1:r");
    let log = lab.ok("hermes-anchor log --json");
    assert_has!(log, "AnsiballZ_command");
    crate::assert_lacks!(log, "--server", "upload-pack");
    let tools = Vec::from_iter(lab.log().into_iter().map(|record| record["tool"].clone()));
    // The playbook is one line, and its raw command another.
    assert_eq!(tools, ["ssh", "ssh", "scp", "rsync", "sftp"]);
}
