//! Forwardings beside a session that carries context.

use std::io::Write;
use std::net::{Shutdown, TcpListener};

use super::{TASK, assert_nothing_left, lab};
use crate::assert_has;

/// Sends each connection's bytes back, on port 3000 of the calling thread's lab.
fn serve_echo(connections: usize) {
    let listener = TcpListener::bind("127.0.0.1:3000").unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming().take(connections).flatten() {
            std::thread::spawn(move || {
                std::io::copy(&mut &stream, &mut &stream).unwrap();
                stream.shutdown(Shutdown::Write)
            });
        }
    });
}

/// Connects to a port or a path, and copies both ways until each has ended.
const CLIENT: &str = "#!/usr/bin/python3
import shutil, socket, sys, threading
to = sys.argv[1]
link = socket.socket(socket.AF_INET if to.isdigit() else socket.AF_UNIX)
link.connect(('127.0.0.1', int(to)) if to.isdigit() else to)
def send():
    link.sendall(sys.stdin.buffer.read())
    link.shutdown(socket.SHUT_WR)
threading.Thread(target=send).start()
shutil.copyfileobj(link.makefile('rb'), sys.stdout.buffer)
";

#[test]
fn forwarded_connections_carry_bulk_both_ways_at_once() {
    let (lab, web1) = lab();
    serve_echo(5);
    web1.write(&lab, "client", CLIENT);
    lab.ok("head -c 8000000 /dev/urandom >/run/lab/data");
    let socket = format!("{}/socket", web1.home);
    let output = lab.sh(&format!(
        "ssh -R 3001:127.0.0.1:3000 -R '*:3002:127.0.0.1:3000' -R {socket}:127.0.0.1:3000 -L 3003:127.0.0.1:3000 web1 '
           {TASK}; for to in 3001 3001 3002 {socket} 3003; do
             /usr/bin/python3 client $to </run/lab/data | cmp - /run/lab/data && echo same &
           done; wait'"
    ));
    assert_eq!(
        output.stdout,
        format!("deploy\n{}", "same\n".repeat(5)),
        "{output:?}"
    );
    assert_nothing_left(&lab);
}

#[test]
fn a_stalled_channel_holds_up_no_other() {
    let (lab, _) = lab();
    let seen = lab.ok(&format!(
        "ssh -L 3001:127.0.0.1:2201 web1 '{TASK}; yes' > >(head -c 100000 >got; sleep 200) &
         until [ -s got ]; do sleep 0.05; done; head -1 got; head -c 8 </dev/tcp/127.0.0.1/3001; kill $!"
    ));
    assert_eq!(seen, "deploy\nSSH-2.0-");
}

#[test]
fn the_server_may_choose_the_port_refuse_it_or_be_a_socks_client() {
    let (lab, _) = lab();
    let chosen = lab.ok(&format!(
        "ssh -R 0:127.0.0.1:2201 web1 '{TASK}; read -r port; head -c 8 </dev/tcp/127.0.0.1/$port' 2>said \
           < <(until grep -sq Allocated said; do sleep 0.05; done; cut -d' ' -f3 said)"
    ));
    assert_eq!(chosen, "deploy\nSSH-2.0-");
    let refused = lab.fails("ssh -o ExitOnForwardFailure=yes -R 80:127.0.0.1:2201 web1 sleep 200");
    assert_has!(
        refused,
        "Error: remote port forwarding failed for listen port 80"
    );
    let socks = r#"ssh -R 3004 web1 'exec 3<>/dev/tcp/127.0.0.1/3004; printf "\4\1\10\231\177\0\0\1\0" >&3; head -c 16 <&3 | tail -c 8'"#;
    assert_eq!(lab.ok(socks), "SSH-2.0-");
    let nobody = lab.sh("ssh -R 3005:127.0.0.1:1 web1 'cat </dev/tcp/127.0.0.1/3005; echo closed'");
    assert_eq!(nobody.stdout, "closed\n");
    assert_nothing_left(&lab);
}

#[test]
fn a_forwarding_can_be_added_and_cancelled_in_a_running_session() {
    let (lab, _) = lab();
    let seen = lab.ok(&format!(
        "o=(-S ~/socket -R 3001:127.0.0.1:2201 web1)
         ssh -M -S ~/socket web1 '{TASK}; sleep 200' >up & until [ -s up ]; do sleep 0.05; done; cat up
         ssh -O forward \"${{o[@]}}\" && head -c 8 </dev/tcp/127.0.0.1/3001 && ssh -O cancel \"${{o[@]}}\"
         while ss -Hltn sport 3001 | grep -q .; do sleep 0.05; done; kill $!"
    ));
    assert_eq!(seen, "deploy\nSSH-2.0-");
    assert_nothing_left(&lab);
}

#[test]
fn ssh_waits_for_a_forwarded_connection_that_outlives_the_command() {
    let (lab, _) = lab();
    let listener = TcpListener::bind("127.0.0.1:3000").unwrap();
    lab.ok("ssh -R 3001:127.0.0.1:3000 web1 'exec 3</dev/tcp/127.0.0.1/3001; head -c 1 <&3; cat <&3 >late 2>&1 &' >/dev/null &");
    let (mut stream, _) = listener.accept().unwrap();
    stream.write_all(b"1").unwrap();
    crate::lab::wait_until("the command has ended", || {
        lab.log().iter().any(|r| r["exit"] == 0)
    });
    stream.write_all(b"late").unwrap();
    drop(stream);
    assert_nothing_left(&lab);
    crate::lab::wait_until("the bytes are there", || {
        lab.read("/run/lab/hosts/web1/home/late") == "late"
    });
}
