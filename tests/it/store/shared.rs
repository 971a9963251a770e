//! One store on several machines: on a network file system, or copied.

use std::fs;

use super::STORE;
use crate::assert_has;
use crate::lab::{Lab, in_pid_namespace, sandboxed, wait_until};

#[test]
fn a_network_file_system_gets_no_wal() {
    let lab = Lab::new();
    // The 19th byte of the file is 2 with a WAL, and 1 without.
    let journal_mode = || fs::read(STORE).unwrap()[18];
    lab.ok("hermes-anchor task local");
    assert_eq!(journal_mode(), 2);
    lab.ok("mv .hermes exported; mkdir .hermes; bindfs exported .hermes");
    let writers = "for n in $(seq 8); do hermes-anchor fact $n=x & done; wait";
    lab.ok("hermes-anchor task remote");
    assert_eq!(lab.sh(writers).stderr, "");
    assert_eq!(journal_mode(), 1);
    assert_eq!(lab.ok("hermes-anchor show | grep -c fact"), "8\n");
    lab.ok("hermes-anchor prune --before 1d; umount .hermes; rmdir .hermes; mv exported .hermes");
    assert_has!(lab.ok(&sandboxed("hermes-anchor show")), "task=remote");
}

#[test]
fn each_machine_is_a_device_of_its_own() {
    let lab = Lab::new();
    lab.server("web1");
    lab.ok("ssh web1 sleep 600 &");
    wait_until("it has begun", || lab.log().len() == 1);
    // Another machine sees neither this one's processes nor its locks on the home folder.
    let script = format!(
        "export HOME=/run/lab/tmp CONTEXT_ANCHOR_DATABASE_URL=sqlite:///{STORE}
         unshare --uts sh -c 'hostname desktop; ssh web1 true; ssh web1 true; hermes-anchor log'"
    );
    lab.ok(&in_pid_namespace(&script));
    lab.ok("ssh web1 true");
    let export = lab.json("hermes-anchor export | grep '\"record\"'");
    assert_eq!(export[0]["status"], "running");
    let devices: Vec<_> = export.iter().map(|record| &record["device"]).collect();
    assert_eq!(devices, [devices[0], devices[1], devices[1], devices[0]]);
    assert_ne!(devices[0], devices[1]);
}
