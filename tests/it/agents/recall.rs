//! What a model is told of a host's notes and earlier failures.

use super::events::{NOTE, Session, lab_with_hosts};
use crate::{assert_has, assert_lacks};

#[test]
fn a_typed_port_keeps_the_notes_and_moves_nothing() {
    let lab = lab_with_hosts("");
    let told = Session::claude(&lab, "a").passes("ssh -p 2299 prod1 uptime");
    assert_has!(told, NOTE);
    assert_lacks!(told, "moved=");
    assert_lacks!(
        Session::claude(&lab, "b").passes("ssh prod1 uptime"),
        "moved="
    );
    assert_lacks!(
        Session::claude(&lab, "c").passes("ssh -p 2299 127.0.1.3 uptime"),
        NOTE
    );
}

#[test]
fn a_failure_is_recalled_with_the_last_three_changes() {
    let lab = lab_with_hosts("");
    let (start, earlier) = ("ssh web1 mkdir app/run", Session::claude(&lab, "earlier"));
    earlier.before(start);
    earlier.failed(start, 1, "");
    for name in ["one", "two", "three", "four"] {
        earlier.passes(&format!("ssh web1 touch {name}"));
    }
    earlier.passes(start);
    let later = Session::claude(&lab, "later");
    later.before(start);
    let told = later.failed(start, 1, "");
    assert_has!(
        told,
        "after these changes",
        "touched two",
        "then touched three",
        "then touched four"
    );
    assert_lacks!(told, "touched one");
}
