//! Who may start us: ssh, tools that run ssh, other SSH clients, and people.

use super::routes::lab_with_bastion;
use super::{SET_UP, TASK, assert_nothing_left, lab, lab_in, prepend_to_config};
use crate::lab::{Lab, Mode, Output};
use crate::{assert_has, assert_lacks};

/// Runs `whoami` on the alias `$1`, through the ProxyCommand in `$2` or in ssh_config.
const PARAMIKO: &str = "
import logging, os, sys, paramiko
logging.basicConfig(level=logging.INFO)
host = paramiko.SSHConfig.from_path('.ssh/config').lookup(sys.argv[1])
command = sys.argv[2] or host.get('proxycommand')
client = paramiko.SSHClient()
client.load_system_host_keys()
client.connect(host['hostname'], int(host['port']), host['user'], sock=command and paramiko.ProxyCommand(command))
print(client.exec_command('whoami')[1].read().decode(), end='', flush=True)
os._exit(0)
";

fn paramiko(lab: &Lab, alias: &str, command: &str) -> Output {
    lab.sh_with("/usr/bin/python3 -c \"$@\"", &[PARAMIKO, alias, command])
}

#[test]
fn paramiko_gets_its_bytes_copied_or_is_told_what_to_add() {
    let (lab, _) = lab_in(Mode::Plain);
    let config = lab.read(".ssh/config");
    let with = |args| {
        lab.write(
            ".ssh/config",
            format!("{config}  ProxyCommand hermes-ssh {args}\n"),
        );
        paramiko(&lab, "web1", "")
    };
    assert_eq!(with("%h %p").stdout, "web1\n");
    assert_eq!(with("--proxy %h %p").stdout, "web1\n");
    assert_has!(with("").stderr, "add `%h %p`");
    assert_has!(with("%h 1").stderr, "port 1: Connection refused");
    assert_nothing_left(&lab);
    assert_eq!(lab.log().len(), 0);
}

#[test]
fn other_clients_keep_the_hosts_bastion_under_the_block() {
    let (lab, bastion) = lab_with_bastion();
    // Paramiko skips the block, and so needs no `invoke` to run its `exec`.
    lab.ok("sed -i 's/ #.*//' .ssh/config");
    lab.ok(SET_UP);
    assert_eq!(paramiko(&lab, "web1", "").stdout, "web1\n");
    assert_eq!(paramiko(&lab, "piped", "").stdout, "piped\n");
    assert_eq!(bastion.logins(&lab), 1);

    // A client that does follow the block names only the real host.
    let through_us =
        |alias, port| paramiko(&lab, alias, &format!("hermes-ssh --proxy 127.0.0.1 {port}"));
    assert_eq!(through_us("web1", 2201).stdout, "web1\n");
    assert_eq!(through_us("jumped", 2203).stdout, "jumped\n");
    assert_eq!(through_us("piped", 2204).stdout, "piped\n");
    assert_eq!(bastion.logins(&lab), 3);
    lab.write(
        ".ssh/more/twin",
        "HOST=twin\r\n\tHostname = \"127.0.0.1\"\r\n\tPort 2203\r\n",
    );
    prepend_to_config(&lab, "Include more/*\n");
    assert_has!(through_us("jumped", 2203).stderr, "means jumped or twin");
    assert_nothing_left(&lab);
}

#[test]
fn a_number_is_a_command_unless_an_ssh_client_is_asking() {
    let (lab, web1) = lab_in(Mode::Plain);
    web1.write(&lab, ".bashrc", "22() { echo \"ran $(cat)\"; }");
    assert_eq!(lab.ok("hermes-ssh web1 22"), "ran \n");
    assert_eq!(
        lab.ok("echo with input | hermes-ssh web1 22 | cat"),
        "ran with input\n"
    );
    let local =
        "echo | ssh -o PermitLocalCommand=yes -o LocalCommand='hermes-ssh web1 22' web1 true | cat";
    assert_eq!(lab.ok(local), "ran \n");
}

#[test]
fn wrong_arguments_get_the_right_line() {
    let lab = Lab::new();
    for args in [
        "",
        "web1",
        "web1 http",
        "web1 0",
        "web1 65536",
        "-v 22",
        "web1 22 more",
    ] {
        let output = lab.sh(&format!("hermes-ssh --proxy {args}"));
        assert_has!(output.stderr, "ProxyCommand hermes-ssh --proxy %h %p");
        assert_eq!((&*output.stdout, output.code), ("", 255));
    }
}

#[test]
fn ansible_runs_with_and_without_its_shared_connection() {
    let (lab, web1) = lab();
    lab.write("file", "copied");
    let ansible = |settings: &str, module: &str| {
        let output = lab.sh(&format!(
            "{settings} ansible all -i web1, -e ansible_python_interpreter=/usr/bin/python3 {module}"
        ));
        assert_eq!(output.code, 0, "{output:#?}");
        assert_lacks!(output.stderr, "hermes-ssh");
        output.stdout
    };
    ansible("", "-m copy -a 'src=file dest=~/file'");
    assert_eq!(web1.read(&lab, "file"), "copied");
    let unshared = "ANSIBLE_SSH_ARGS=-oControlMaster=no ANSIBLE_PIPELINING=1";
    assert_has!(ansible(unshared, &format!("-m raw -a '{TASK}'")), "deploy");
    assert_has!(ansible(unshared, "-m ping"), "pong");
}

#[test]
fn sshpass_reaches_the_prompt() {
    let (lab, _) = lab();
    let command = format!("sshpass -p \"$1\" ssh -o PubkeyAuthentication=no web1 {TASK}");
    assert_eq!(
        lab.sh_with(&command, &[crate::lab::PASSWORD]).stdout,
        "deploy\n"
    );
}
