//! Random command lines, with real ssh as the judge of what they mean.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use crate::lab::{Lab, Mode, seeded};

const OPTIONS: &[&str] = &[
    "-4",
    "-Tx",
    "-ak",
    "-p 2201",
    "-p2201",
    "-xp2201",
    "-Tl web1",
    "-o BatchMode=yes",
    "-e none",
    "-oConnectTimeout=60",
    "--",
    "-P",
];
const HOSTS: &[&str] = &["web1", "web1@web1", "ssh://web1", "ssh://web1@web1:2201"];
const WORDS: &[&str] = &["-p", "-", "--", "web1", "-o", "x"];

#[test]
fn the_wrapper_reads_a_command_line_as_ssh_does() {
    let lab = Lab::new();
    let web1 = lab.server("web1");
    web1.write(
        &lab,
        ".bashrc",
        "printf %s \"$BASH_EXECUTION_STRING\"; exit\n",
    );
    let options = || vec(select(OPTIONS), 0..3);
    let lines = (
        options(),
        select(HOSTS),
        options(),
        vec(select(WORDS), 0..3),
    );
    let result = TestRunner::new(seeded(40)).run(&lines, |(before, host, after, words)| {
        let line = [before, vec![host], after, vec!["run"], words]
            .concat()
            .join(" ");
        let [plain, ours] = [Mode::Plain, Mode::Wrapper].map(|mode| {
            lab.set_mode(mode);
            lab.sh(&format!("ssh {line}"))
        });
        prop_assert_eq!(&ours, &plain);
        if plain.code == 0 {
            let record = lab.log().pop().unwrap();
            prop_assert_eq!(&record["host"], "web1");
            prop_assert_eq!(&record["command"], &plain.stdout);
        }
        Ok(())
    });
    result.unwrap();
    assert!(lab.log().len() > 20, "most of the lines should be valid");
}
