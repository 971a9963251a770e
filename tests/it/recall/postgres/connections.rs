//! Connection settings, each put to libpq as well.

use super::server::{self, FOLDER, PASSWORD, URL};
use crate::lab::wait_until;
use crate::recall::{STORE, World};
use crate::{assert_has, assert_lacks};

/// Checks that `psql` and `sync` both get in, or are both refused and we say `refusal`.
#[track_caller]
pub fn agree(world: &World, variables: &str, url: &str, refusal: Option<&str>) {
    let run = |script: String| world.sh_with(&format!("{variables} {script}"), &[url]);
    let psql = run(format!(
        r#"{} -d "$1" -c 'SELECT 1'"#,
        world.database().psql()
    ));
    let ours = run(r#"CONTEXT_ANCHOR_DATABASE_URL="$1" hermes-anchor sync"#.to_owned());
    let case = format!("{variables} {url}\n{psql:#?}\n{ours:#?}");
    assert_eq!(
        [psql.code == 0, ours.code == 0],
        [refusal.is_none(); 2],
        "{case}"
    );
    assert_has!(ours.stderr, refusal.unwrap_or_default());
    assert_lacks!(ours.stderr + &ours.stdout, PASSWORD, "mistyped");
}

#[test]
fn urls_words_and_variables_mean_what_they_do_to_libpq() {
    let world = World::postgres();
    world.write(
        ".pg_service.conf",
        "# ours\n[hub]\nhost=localhost\nuser=anchor\nport=5432\n",
    );
    let password = &format!("PGPASSWORD={PASSWORD}");
    let all = &format!("{password} PGHOST=::1 PGUSER=anchor PGDATABASE=anchor");
    for (variables, url, refusal) in [
        ("", URL, None),
        (
            "",
            "postgres://anchor:xyzzy%2Dplugh@[::1]:5432/anchor?application_name=x",
            None,
        ),
        (
            "",
            "postgresql://anchor:xyzzy-plugh@%2Frun%2Fpostgresql/anchor",
            None,
        ),
        (
            "",
            "postgresql:///anchor?host=/run/postgresql&user=anchor&password=xyzzy-plugh",
            None,
        ),
        ("", "user = anchor password = 'xyzzy\\-plugh'", None),
        (
            "",
            "postgresql://anchor:xyzzy-plugh@localhost:1,localhost:5432",
            None,
        ),
        (
            password,
            "hostaddr=127.0.0.1 user=anchor channel_binding=require",
            None,
        ),
        (password, "user=anchor sslmode=verify-full", None),
        (all, "postgresql://", None),
        ("PGPORT=1 PGPASSWORD=xyzzy-plugh", "service=hub", None),
        ("PGPASSWORD=mistyped", URL, None),
        (
            password,
            "service=hub port=1",
            Some("check that it is running"),
        ),
        (password, "service=absent", Some("no service")),
        (
            password,
            "user=anchor password=mistyped",
            Some("authentication failed"),
        ),
        (password, "user=anchor dbname=absent", Some("create it")),
        (
            password,
            "user=anchor sslmod=require",
            Some("did you mean \"sslmode\""),
        ),
        (password, "user=anchor sslmode=yes", Some("verify-full")),
        (
            password,
            "user=anchor requirepeer=nobody",
            Some("not supported"),
        ),
        (
            "",
            "user=anchor password=so mistyped",
            Some("single quotes"),
        ),
        ("", "postgresql://anchor:so/mistyped@localhost", Some("%2F")),
        ("", "user=anchor", Some("~/.pgpass")),
    ] {
        agree(&world, variables, url, refusal);
    }
}

#[test]
fn the_password_file_is_read_as_libpq_reads_it() {
    let world = World::postgres();
    let tcp = "host=localhost user=anchor";
    for (file, url, refusal) in [
        (
            "# note\nother:*:*:*:mistyped\nlocalhost:5432:anchor:anchor:xyzzy\\-plugh\r\n",
            tcp,
            None,
        ),
        ("localhost:*:*:anchor:xyzzy-plugh", "user=anchor", None),
        (
            "127.0.0.1:*:*:*:xyzzy-plugh",
            "hostaddr=127.0.0.1 user=anchor",
            None,
        ),
        (
            "*:*:*:*:mistyped\n*:*:*:*:xyzzy-plugh",
            tcp,
            Some("authentication failed"),
        ),
        ("*:5433:*:*:xyzzy-plugh", tcp, Some("asks for a password")),
    ] {
        world.write(".pgpass", file);
        world.ok("chmod 600 .pgpass");
        agree(&world, "", url, refusal);
    }
    world.write(".pgpass", "*:*:*:*:xyzzy-plugh");
    world.ok("cp .pgpass elsewhere; chmod 644 .pgpass");
    agree(&world, "", tcp, Some("chmod 600"));
    agree(&world, "PGPASSFILE=elsewhere", tcp, None);
    world.write("elsewhere", "\u{feff}*:*:*:*:xyzzy-plugh\r\n");
    world.ok(&format!(
        "PGPASSFILE=elsewhere CONTEXT_ANCHOR_DATABASE_URL='{tcp}' hermes-anchor sync"
    ));
}

#[test]
fn each_sslmode_tries_and_checks_what_libpq_does() {
    let world = World::postgres();
    server::authority(&world, "stranger", "lab");
    server::certificate(&world, "client", "certified", "");
    for role in ["encrypted", "plain", "certified"] {
        world.database().add_role(&world, role);
        world.sql(&format!("GRANT anchor TO {role}"));
    }
    let defaults =
        format!("PGPASSWORD={PASSWORD} PGHOST=localhost PGUSER=anchor PGDATABASE=anchor");
    let check = |url, refusal| agree(&world, &defaults, url, refusal);
    check("sslmode=require", None);
    check("sslmode=verify-full sslrootcert=ca.crt", None);
    check(
        "sslmode=verify-full sslrootcert=ca.crt hostaddr=127.0.0.1",
        None,
    );
    check(
        "sslmode=verify-full sslrootcert=ca.crt host=127.0.0.1",
        Some("another host"),
    );
    check("sslmode=verify-ca sslrootcert=ca.crt host=127.0.0.1", None);
    check(
        "sslmode=verify-ca sslrootcert=stranger.crt",
        Some("any authority"),
    );
    check(
        "sslmode=require sslrootcert=stranger.crt",
        Some("any authority"),
    );
    check("sslmode=verify-ca", Some("root.crt"));
    check(
        "sslmode=verify-full sslrootcert=system",
        Some("sslrootcert"),
    );
    check("user=encrypted sslmode=disable", Some("pg_hba.conf"));
    check("user=encrypted sslmode=allow", None);
    check("user=encrypted", None);
    check("user=plain", None);
    check("user=plain sslmode=require", Some("pg_hba.conf"));
    world.ok("mkdir .postgresql; cp ca.crt .postgresql/root.crt");
    check("sslmode=verify-full", None);

    let reconfigure = |settings| {
        world.append(format!("{FOLDER}/data/postgresql.conf"), settings);
        world.database().serve_certificate(&world, "server");
    };
    reconfigure("ssl_ca_file = '/run/lab/home/ca.crt'\nssl_max_protocol_version = 'TLSv1.2'\n");
    check(
        "sslmode=verify-full user=certified sslcert=client.crt sslkey=client.key",
        None,
    );
    check("sslmode=require user=certified", Some("certificate"));
    check(
        "sslmode=require ssl_min_protocol_version=TLSv1.3",
        Some("sslmode"),
    );
    world.write(
        "ca.conf",
        "[ca]\ndefault_ca=ca\ndatabase=index\ndefault_md=sha256\ncrlnumber=number\n",
    );
    let list = "openssl ca -config ca.conf -cert ca.crt -keyfile ca.key";
    world.ok(&format!(
        "touch index; echo 01 >number; {list} -gencrl -crldays 1 -out none.crl &&
         {list} -revoke server.crt && {list} -gencrl -crldays 1 -out revoked.crl"
    ));
    check("sslmode=verify-full sslcrl=none.crl", None);
    check("sslmode=verify-full sslcrl=revoked.crl", Some("revoked"));
    reconfigure("ssl = off\n");
    check("sslmode=require", Some("does not support TLS"));
    check("sslmode=prefer", None);
}

#[test]
fn takes_the_certificates_that_libpq_takes_and_no_others() {
    let world = World::postgres();
    server::authority(&world, "stranger", "lab");
    server::authority(&world, "own", "localhost");
    server::certificate(&world, "bare", "localhost", "");
    server::certificate(
        &world,
        "named",
        "localhost",
        "subjectAltName=DNS:*.lab.test,IP:127.0.0.1",
    );
    world.ok(
        "cp bare.key expired.key; openssl req -new -key bare.key -subj /CN=localhost |
              faketime 2020-01-01 openssl x509 -req -CA ca.crt -CAkey ca.key -out expired.crt",
    );
    let defaults = format!(
        "PGPASSWORD={PASSWORD} PGHOSTADDR=127.0.0.1 PGUSER=anchor PGSSLMODE=verify-full PGSSLROOTCERT=ca.crt"
    );
    let check = |url, refusal| agree(&world, &defaults, url, refusal);
    world.database().serve_certificate(&world, "own");
    check("host=localhost sslrootcert=own.crt", None);
    check("host=other sslrootcert=own.crt", Some("another host"));
    check("host=localhost", Some("any authority"));
    world.database().serve_certificate(&world, "bare");
    check("host=localhost", None);
    check(
        "host=localhost sslrootcert=stranger.crt",
        Some("any authority"),
    );
    world.database().serve_certificate(&world, "named");
    check("host=DB.lab.test", None);
    check("host=127.0.0.1", None);
    check("host=a.db.lab.test", Some("another host"));
    check("host=localhost", Some("another host"));
    world.database().serve_certificate(&world, "expired");
    check("host=localhost", Some("certificate"));
}

#[test]
fn each_source_of_settings_switches_the_backend() {
    let world = World::postgres();
    for database in ["astra_kb", "named_by_astra"] {
        world.sql(&format!("CREATE DATABASE {database}"));
    }
    let doctor = |variables: &str| {
        world.ok(&format!(
            "unset CONTEXT_ANCHOR_DATABASE_URL; {variables} hermes-anchor doctor"
        ))
    };
    assert_lacks!(doctor(""), "PostgreSQL");
    let plugin = format!("plugins:\n- name: context-anchor\n  config:\n    database_url: {URL}\n");
    world.write(".hermes/plugins.yaml", plugin);
    assert_has!(doctor(""), "PostgreSQL: anchor at localhost:5432");
    world.write(".hermes/plugins.yaml", "");
    world.settings(&format!("database_url = '{URL}'"));
    assert_has!(doctor(""), "PostgreSQL: anchor at localhost:5432");
    world.settings("backend = 'postgresql'");
    assert_has!(doctor(""), "PostgreSQL: astra_kb at /run/postgresql");
    assert_has!(
        doctor("ASTRA_KB_PG_DSN='dbname=named_by_astra user=postgres'"),
        "named_by_astra"
    );
    world.settings("");
    assert_has!(
        world.fails("CONTEXT_ANCHOR_DATABASE_URL= hermes-anchor sync"),
        "database_url"
    );
}

#[test]
fn the_password_is_in_no_message_process_list_or_record() {
    let world = World::postgres();
    world.server("web1");
    let mut seen = world.ok(&format!("ssh web1 echo psql {URL} >/dev/null"));
    wait_until("a sync worker runs", || !world.workers().is_empty());
    seen.extend(world.processes().into_iter().map(|(_, line)| line));
    seen += &world.ok(&format!(
        "hermes-anchor sync; hermes-anchor doctor; cat {STORE}*"
    ));
    seen += &world.sql("SELECT * FROM anchor_items");
    world.database().crash(&world);
    seen += &world
        .sh("exec 2>&1; hermes-anchor sync; hermes-anchor log; hermes-anchor doctor")
        .stdout;
    assert_has!(
        seen,
        "psql postgresql://anchor:***@",
        "PROBLEM could not use PostgreSQL"
    );
    assert_lacks!(seen, PASSWORD);
}
