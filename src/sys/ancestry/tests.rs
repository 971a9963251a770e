//! The same expectations for Linux and for macOS, on real processes.

use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{self, Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::*;

const ARGUMENTS: [&str; 5] = ["-c", "echo ready; read line", "", "a b", ""];

/// Starts a bash that runs until its stdin is closed.
fn start(stderr: impl Into<Stdio>) -> Child {
    let mut bash = Command::new("/bin/bash");
    bash.args(ARGUMENTS).stderr(stderr);
    bash.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = bash.spawn().unwrap();
    let mut stdout = BufReader::new(child.stdout.as_mut().unwrap());
    stdout.read_line(&mut String::new()).unwrap();
    child
}

/// What a new process has as its stderr.
fn as_stderr(stream: impl Into<Stdio>) -> OpenFile {
    let mut child = start(stream);
    let file = open_file(child.id(), 2);
    child.wait().unwrap();
    file.unwrap()
}

#[test]
fn a_process_tells_its_program_arguments_and_parent() {
    let mut child = start(Stdio::null());
    let pid = child.id();
    assert_eq!(name(pid).unwrap(), "bash");
    let bash = std::fs::canonicalize("/bin/bash").unwrap();
    assert_eq!(executable(pid), Some(bash));
    assert_eq!(command_line(pid).unwrap()[1..], ARGUMENTS);
    assert_eq!(system::parent_of(pid), Some(process::id()));
    child.wait().unwrap();
    assert_eq!(command_line(pid), None);
}

#[test]
fn a_process_tells_the_variables_that_it_started_with() {
    let path = std::env::var("PATH").unwrap();
    assert_eq!(initial_variable(process::id(), "PATH"), Some(path));
    assert_eq!(initial_variable(process::id(), "PAT"), None);
}

#[test]
fn the_start_time_lasts_until_the_process_ends() {
    let mut child = start(Stdio::null());
    let started = start_time(child.id()).unwrap();
    assert!(start_time(process::id()).unwrap() <= started);
    assert_eq!(start_time(child.id()), Some(started));
    child.kill().unwrap();
    // Nobody has waited for it yet, so it becomes a zombie.
    let deadline = Instant::now() + Duration::from_secs(60);
    while start_time(child.id()).is_some() {
        assert!(Instant::now() < deadline, "a zombie has a start time");
        std::thread::yield_now();
    }
    child.wait().unwrap();
}

#[test]
fn each_kind_of_stream_is_known_and_told_from_another() {
    let terminal = nix::pty::openpty(None, None).unwrap();
    assert_eq!(as_stderr(terminal.slave).kind, FileKind::Terminal);
    assert_eq!(as_stderr(Stdio::null()).kind, FileKind::Device);

    let (_reader, pipe) = io::pipe().unwrap();
    let (_peer, socket) = UnixStream::pair().unwrap();
    let (file, _path) = tempfile::NamedTempFile::new().unwrap().into_parts();
    let streams: [(OwnedFd, _); 3] = [
        (pipe.into(), FileKind::Pipe),
        (socket.into(), FileKind::Other),
        (file.into(), FileKind::Other),
    ];
    let mut ids = Vec::new();
    for (stream, kind) in &streams {
        let [one, other] = [(); 2].map(|()| as_stderr(stream.try_clone().unwrap()));
        assert_eq!((one.kind, one.id), (*kind, other.id));
        assert!(!ids.contains(&one.id));
        ids.push(one.id);
    }
}
