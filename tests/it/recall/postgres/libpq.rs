//! libpq's less usual settings, each put to psql as well.

use super::connections::agree;
use super::server::{self, FOLDER, PASSWORD};
use crate::assert_has;
use crate::recall::World;

#[test]
fn the_older_ways_to_require_tls_are_kept() {
    let world = World::postgres();
    // The server lets this role in only without TLS.
    world.database().add_role(&world, "plain");
    world.sql("GRANT anchor TO plain");
    for (variables, url, refusal) in [
        ("PGREQUIRESSL=1", "", Some("pg_hba.conf")),
        ("PGREQUIRESSL=0", "", None),
        ("PGREQUIRESSL=1 PGSSLMODE=disable", "", None),
        ("PGREQUIRESSL=1", "sslmode=prefer", None),
        ("", "requiressl=1", Some("pg_hba.conf")),
        ("PGSSLMODE=require", "requiressl=0", None),
    ] {
        let url = format!("host=localhost user=plain dbname=anchor password={PASSWORD} {url}");
        agree(&world, variables, &url, refusal);
    }
}

#[test]
fn the_service_file_is_read_as_libpq_reads_it() {
    let world = World::postgres();
    let password = format!("PGPASSWORD={PASSWORD}");
    for (file, refusal) in [
        (&b"[db] # ours\nuser=anchor\n"[..], None),
        (b"[db]\nuser=anchor\nuser=absent\n", None),
        (b"[db]\nuser=absent\nuser=anchor\n", Some("absent")),
        (b"[db]\nuser=anchor\n[db]\nport=1\n", None),
        (
            b"# caf\xe9\r\n[other]\r\nnonsense\r\n  [db]\r\n  user=anchor  \r\n",
            None,
        ),
        (b"[db2]\nuser=anchor\n", Some("no service")),
        (b"[db]\nuser\n", Some("line 2")),
    ] {
        world.write(".pg_service.conf", file);
        agree(&world, &password, "service=db", refusal);
    }
    world.write("elsewhere", "[db]\nuser=anchor");
    let variables = format!("{password} PGSERVICEFILE=elsewhere PGSERVICE=db");
    agree(&world, &variables, "postgresql://", None);
}

#[test]
fn a_localhost_password_serves_this_machines_addresses_alone() {
    let world = World::postgres();
    world.write(".pgpass", b"# caf\xe9\nlocalhost:*:*:*:xyzzy-plugh");
    let settings = "listen_addresses = '*'\nunix_socket_directories = '/run/postgresql, @lab'\n";
    world.append(format!("{FOLDER}/data/postgresql.conf"), settings);
    world.ok("chmod 600 .pgpass; ip address add 10.0.0.2 dev lo");
    world.database().serve_certificate(&world, "server");
    // Debian's psql names the socket's folder as the host if there is none.
    let url = "hostaddr=127.0.0.1 user=anchor";
    world.ok(&format!(
        "psql -w '{url}' -c 'SELECT 1' && CONTEXT_ANCHOR_DATABASE_URL='{url}' hermes-anchor sync"
    ));
    agree(
        &world,
        "",
        "hostaddr=10.0.0.2 user=anchor",
        Some("asks for a password"),
    );
    let url = format!("host=@lab user=anchor password={PASSWORD} connect_timeout=' 9 '");
    agree(&world, "", &url, None);
}

#[test]
fn a_p521_certificate_is_checked_and_other_kinds_are_named() {
    let world = World::postgres();
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-521 -nodes";
    world.write("names", "subjectAltName=DNS:localhost");
    let url = format!("host=localhost user=anchor password={PASSWORD} sslmode=verify-full");
    for name in ["root", "stranger"] {
        world.ok(&format!(
            "openssl req -x509 {key} -subj /CN=root -keyout {name}.key -out {name}.crt"
        ));
    }
    let serve = |key: &str, digest: &str| {
        world.ok(&format!(
            "openssl req -new {key} -subj /CN=localhost -keyout leaf.key |
             openssl x509 -req -{digest} -CA root.crt -CAkey root.key -extfile names -out leaf.crt"
        ));
        world.database().serve_certificate(&world, "leaf");
    };
    for digest in ["sha256", "sha384", "sha512"] {
        serve(key, digest);
        agree(&world, "PGSSLROOTCERT=root.crt", &url, None);
        agree(
            &world,
            "PGSSLROOTCERT=stranger.crt",
            &url,
            Some("any authority"),
        );
    }
    serve("-newkey ed448 -nodes", "sha256");
    let sync =
        format!("PGSSLROOTCERT=root.crt CONTEXT_ANCHOR_DATABASE_URL='{url}' hermes-anchor sync");
    assert_has!(world.fails(&sync), "its key must be RSA", "sslrootcert");
}

#[test]
fn a_clients_key_may_be_der() {
    let world = World::postgres();
    server::certificate(&world, "client", "certified", "");
    world.database().add_role(&world, "certified");
    world.sql("GRANT anchor TO certified");
    world.append(
        format!("{FOLDER}/data/postgresql.conf"),
        "ssl_ca_file = '/run/lab/home/ca.crt'\n",
    );
    world.database().serve_certificate(&world, "server");
    world.ok("openssl pkcs8 -topk8 -nocrypt -in client.key -outform DER -out client.der");
    let url = "host=localhost user=certified dbname=anchor sslcert=client.crt sslkey=client.der";
    agree(&world, "", url, None);
}
