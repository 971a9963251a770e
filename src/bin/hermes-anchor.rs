fn main() -> std::process::ExitCode {
    hermes_ssh::hermes_anchor()
}
