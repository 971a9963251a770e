//! Debian's PostgreSQL, inside a lab.

use std::fs;

use crate::lab::Lab;

pub const FOLDER: &str = "/run/lab/postgres";
pub const PASSWORD: &str = "xyzzy-plugh";
/// An ordinary role, and the database that it owns.
pub const URL: &str = "postgresql://anchor:xyzzy-plugh@localhost/anchor";

const SETTINGS: &str = "
unix_socket_directories = '/run/postgresql'
dynamic_shared_memory_type = mmap
shared_buffers = 32MB
max_connections = 200
ssl = on
";
const RULES: &str = "
local all postgres trust
local all all scram-sha-256
hostssl all certified all cert
hostnossl all encrypted all reject
hostssl all plain all reject
host all all all scram-sha-256
";

pub struct Postgres {
    programs: String,
}

impl Postgres {
    /// Starts a server with TLS. Its certificate is for `localhost`, from the authority `~/ca.crt`.
    pub fn new(lab: &Lab) -> Self {
        let versions = fs::read_dir("/usr/lib/postgresql").expect("no PostgreSQL; use tests/run");
        let newest = versions.flatten().map(|entry| entry.path()).max().unwrap();
        let server = Self {
            programs: format!("{}/bin", newest.display()),
        };
        lab.ok(&format!("install -d -o postgres {FOLDER} /run/postgresql"));
        server.run(lab, "initdb --no-sync --encoding UTF8 --locale C");
        lab.append(format!("{FOLDER}/data/postgresql.conf"), SETTINGS);
        lab.write(format!("{FOLDER}/data/pg_hba.conf"), RULES);
        authority(lab, "ca", "lab");
        certificate(lab, "server", "localhost", "subjectAltName=DNS:localhost");
        install_certificate(lab, "server");
        server.start(lab);
        server.add_role(lab, "anchor");
        server.sql(lab, "postgres", "CREATE DATABASE anchor OWNER anchor");
        server
    }

    pub fn start(&self, lab: &Lab) {
        self.run(lab, "pg_ctl start --wait --log log");
    }

    /// Stops it as a crash would, with no checkpoint and no word to its clients.
    pub fn crash(&self, lab: &Lab) {
        self.run(lab, "pg_ctl stop --wait --mode immediate");
    }

    /// Starts anew with the certificate `~/NAME.crt`.
    pub fn serve_certificate(&self, lab: &Lab, name: &str) {
        install_certificate(lab, name);
        self.run(lab, "pg_ctl restart --wait --log log");
    }

    pub fn add_role(&self, lab: &Lab, name: &str) {
        self.sql(
            lab,
            "postgres",
            &format!("CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'"),
        );
    }

    /// Runs statements as the superuser, and returns their rows.
    #[track_caller]
    pub fn sql(&self, lab: &Lab, database: &str, sql: &str) -> String {
        let psql = format!(r#"{} -U postgres -d "$1" -c "$2""#, self.psql());
        let output = lab.sh_with(&psql, &[database, sql]);
        assert_eq!(output.code, 0, "{sql}\n{}", output.stderr);
        output.stdout.trim().to_owned()
    }

    /// libpq's own client, which never prompts.
    pub fn psql(&self) -> String {
        format!("{}/psql -XAtqw", self.programs)
    }

    /// A namespace of its own takes the server's shared memory along when it is killed.
    #[track_caller]
    fn run(&self, lab: &Lab, line: &str) {
        lab.ok(&format!(
            "cd {FOLDER} && PGDATA=data unshare --ipc \
             setpriv --reuid postgres --regid postgres --clear-groups {}/{line}",
            self.programs
        ));
    }
}

fn install_certificate(lab: &Lab, name: &str) {
    lab.ok(&format!(
            "for kind in crt key; do install -o postgres -m 600 {name}.$kind {FOLDER}/data/server.$kind; done"
        ));
}

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

/// Makes `~/NAME.crt` and its key, signed by itself.
pub fn authority(lab: &Lab, name: &str, common_name: &str) {
    lab.ok(&format!(
        "openssl req -x509 {NEW_KEY} -subj /CN={common_name} -keyout {name}.key -out {name}.crt"
    ));
}

/// Makes `~/NAME.crt` and its key, signed by `~/ca.crt`. Without extensions,
/// OpenSSL before 3.2 makes it of version 1.
pub fn certificate(lab: &Lab, name: &str, common_name: &str, extensions: &str) {
    lab.write("extensions", extensions);
    let extend = if extensions.is_empty() {
        ""
    } else {
        "-extfile extensions"
    };
    lab.ok(&format!(
        "openssl req -new {NEW_KEY} -subj /CN={common_name} -keyout {name}.key |
         openssl x509 -req -CA ca.crt -CAkey ca.key {extend} -out {name}.crt"
    ));
}
