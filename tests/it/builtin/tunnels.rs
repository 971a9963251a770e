//! Forwarding, beyond the parity table.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::thread;

use super::{AWAIT, lab_with};
use crate::assert_has;
use crate::lab::{HOME, TIMEOUT};

/// Listens in the lab, and sends each client's bytes back once they have all come.
fn mirror() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            thread::spawn(move || {
                let mut all = Vec::new();
                client
                    .read_to_end(&mut all)
                    .and_then(|_| client.write_all(&all))
            });
        }
    });
    port
}

fn exchange(mut stream: TcpStream, data: &[u8]) -> Vec<u8> {
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream.write_all(data).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).unwrap();
    answer
}

fn connect(port: u16) -> TcpStream {
    TcpStream::connect(("127.0.0.1", port)).unwrap()
}

#[test]
fn many_tunnels_carry_their_own_bytes_past_a_half_close() {
    let (lab, _web1) = lab_with("");
    let port = mirror();
    lab.ok(&format!(
        "ssh -fN -L 3001:127.0.0.1:{port} -R 3002:127.0.0.1:{port} -L 3003:127.0.0.1:1 web1"
    ));
    assert_eq!(connect(3003).read(&mut [0]).unwrap(), 0);
    thread::scope(|scope| {
        for index in 0..8u8 {
            scope.spawn(move || {
                let data: Vec<u8> = (0..3_000_000u32).map(|n| (n % 251) as u8 ^ index).collect();
                assert!(exchange(connect(3001 + u16::from(index % 2)), &data) == data);
            });
        }
    });
    assert_has!(
        lab.ok("ss -Hltn 'sport = 3001'"),
        "127.0.0.1:3001",
        "[::1]:3001"
    );
}

#[test]
fn socks_5_and_4a_name_their_targets() {
    let (lab, _web1) = lab_with("");
    let port = mirror().to_be_bytes();
    lab.ok("ssh -fN -D 3001 web1");
    for (opening, answer_length) in [
        (
            [&b"\x05\x01\0\x05\x01\0\x03\x09localhost"[..], &port].concat(),
            12,
        ),
        (
            [&b"\x05\x01\0\x05\x01\0\x01\x7f\0\0\x01"[..], &port].concat(),
            12,
        ),
        (
            [&b"\x04\x01"[..], &port, b"\0\0\0\x01me\0localhost\0"].concat(),
            8,
        ),
    ] {
        let answer = exchange(connect(3001), &[&opening[..], b"hello"].concat());
        assert_eq!(&answer[answer_length..], b"hello");
    }
}

#[test]
fn sockets_are_forwarded_and_private() {
    let (lab, web1) = lab_with("");
    let (near, far) = (format!("{HOME}/near"), format!("{}/far", web1.home));
    lab.ok(&format!(
        "ssh -fN -L {near}:{far} -R {far}:127.0.0.1:2201 web1"
    ));
    let mut greeting = [0; 8];
    UnixStream::connect(&near)
        .unwrap()
        .read_exact(&mut greeting)
        .unwrap();
    assert_eq!(&greeting, b"SSH-2.0-");
    assert_eq!(std::fs::metadata(near).unwrap().mode() & 0o777, 0o600);
}

#[test]
fn an_open_tunnel_outlives_the_command() {
    let (lab, web1) = lab_with("LogLevel VERBOSE");
    let command = "'until [ -e stop ]; do sleep 0.05; done; echo ended'";
    lab.ok(&format!(
        "ssh -f -L 3001:127.0.0.1:2201 web1 {command} >out"
    ));
    let mut stream = connect(3001);
    stream.read_exact(&mut [0; 8]).unwrap();
    web1.write(&lab, "stop", "");
    lab.ok(&format!("{AWAIT}; await out"));
    crate::lab::wait_until("the server has closed the session", || {
        web1.closed_sessions(&lab) == 1
    });
    let answer = exchange(stream, b"SSH-2.0-late\r\n");
    assert_has!(String::from_utf8_lossy(&answer), "curve25519");
    lab.assert_no_client_left();
}

#[test]
fn jumps_through_several_hosts_with_their_own_settings() {
    let (lab, _web1) = lab_with("");
    let hops = [lab.server("one"), lab.server("two")];
    let script = "mv .ssh/config named; ssh -F named -J one,two@127.0.0.1:2203 web1 whoami";
    assert_eq!(lab.ok(script), "web1\n");
    assert_eq!(hops.map(|hop| hop.logins(&lab)), [1, 1]);
    lab.assert_no_client_left();
}
