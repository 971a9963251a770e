//! The scenarios at a terminal. Plain ssh passes each, and so must we.

use crate::assert_has;
use crate::lab::{Lab, PASSWORD, Terminal};

const REMOTE_PROMPT: &str = "~$ ";

/// Logs in, and returns the terminal's settings from before.
fn log_in(terminal: &mut Terminal) -> String {
    let settings = terminal.run("stty -g");
    terminal.enter("ssh web1").expect(REMOTE_PROMPT);
    settings
}

fn assert_ended(terminal: &mut Terminal, status: &str, settings: &str) {
    terminal.prompt();
    assert_eq!(terminal.run("echo $?").trim(), status);
    assert_eq!(terminal.run("stty -g"), settings);
}

pub fn login_and_resize(lab: &Lab) {
    let mut terminal = lab.terminal();
    let settings = log_in(&mut terminal);
    terminal.enter("stty size").expect("24 80\n");
    terminal.resize(50, 132);
    terminal.enter("until [ \"$(stty size)\" = '50 132' ]; do sleep 0.05; done; exit 5");
    terminal.expect("Connection to 127.0.0.1 closed.");
    assert_ended(&mut terminal, "5", &settings);
}

pub fn interrupt_a_command(lab: &Lab) {
    let mut terminal = lab.terminal();
    let settings = terminal.run("stty -g");
    terminal
        .enter("ssh web1 'echo $((6*7)); sleep 200'")
        .expect("42\n");
    terminal.press("\x03");
    assert_ended(&mut terminal, "255", &settings);
    lab.assert_no_client_left();
}

pub fn interrupt_in_a_login(lab: &Lab) {
    let mut terminal = lab.terminal();
    log_in(&mut terminal);
    terminal
        .enter("sh -c 'echo $((6*7)); exec sleep 200'")
        .expect("42\n");
    terminal.press("\x03").expect(REMOTE_PROMPT);
    terminal.enter("echo $USER:$?").expect("web1:130");
}

pub fn suspend_a_command(lab: &Lab) {
    let mut terminal = lab.terminal();
    terminal
        .enter("ssh web1 'echo $((6*7)); read -r x; echo got-$x'")
        .expect("42\n");
    assert_has!(terminal.press("\x1a").prompt(), "Stopped");
    terminal.enter("fg").expect("got-$x'\n");
    terminal.enter("it").expect("got-it");
    terminal.prompt();
    assert_eq!(terminal.run("echo $?"), "0\n");
}

pub fn suspend_by_escape(lab: &Lab) {
    let mut terminal = lab.terminal();
    log_in(&mut terminal);
    assert_has!(terminal.press("\r~\x1a").prompt(), "Stopped");
    terminal.enter("fg").expect("ssh web1\n");
    terminal.enter("echo back-$USER").expect("back-web1");
}

pub fn disconnect_by_escape(lab: &Lab) {
    let mut terminal = lab.terminal();
    let settings = log_in(&mut terminal);
    terminal
        .press("\r~.")
        .expect("Connection to 127.0.0.1 closed.");
    assert_ended(&mut terminal, "255", &settings);
    lab.assert_no_client_left();
}

pub fn password_prompt(lab: &Lab) {
    let mut terminal = lab.terminal();
    terminal.enter("ssh -o PubkeyAuthentication=no web1 'echo in-$USER'");
    terminal.expect("web1@127.0.0.1's password: ");
    terminal
        .enter("wrong")
        .expect("Permission denied, please try again.");
    terminal.expect("password: ");
    crate::assert_lacks!(terminal.enter(PASSWORD).expect("in-web1"), PASSWORD);
}

pub fn first_contact_prompt(lab: &Lab) {
    let known = lab.ok("head -1 .ssh/known_hosts; : >.ssh/known_hosts");
    let mut terminal = lab.terminal();
    terminal.enter("ssh web1 'echo in-$USER'");
    terminal.expect("continue connecting (yes/no/[fingerprint])? ");
    terminal.enter("yes").expect("in-web1");
    terminal.prompt();
    assert_eq!(lab.read(".ssh/known_hosts"), known);
}

pub fn hang_up(lab: &Lab) {
    let mut terminal = lab.terminal();
    log_in(&mut terminal);
    drop(terminal);
    lab.assert_no_client_left();
}
