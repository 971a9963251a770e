//! Plain `cargo test` leaves out the tests in `tests/it/`, and must not do so in silence.

fn main() {
    if std::env::var_os("HERMES_TEST_LAB_CHOSEN").is_none() {
        println!(
            "\nNOT RUN: the lab's tests in tests/it/, which need root and real servers.\n\
             `tests/run` installs what they need and runs every test; \
             `tests/run --test it FILTER` runs some.\n"
        );
    }
}
