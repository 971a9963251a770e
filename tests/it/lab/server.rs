//! Real SSH servers, each with its own host name, key, user and home.

use std::fs;
use std::net::TcpStream;

use nix::sys::signal::Signal;

use super::{Lab, ROOT, wait_until};

/// Every lab user's password.
pub const PASSWORD: &str = "open sesame";
const PASSWORD_HASH: &str =
    "$6$lab$I.0i8Ksc.lN9iVs/m3SmK/rBaLctOcxVSFdJpteYBvbhDjbBu2bI8xm1BMSPnLWqqnOzOivwtNbs5ux7crNka0";

/// Which server runs, and which variables it lets through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accepts {
    /// sshd with `AcceptEnv X-Hermes-* LANG LC_*`.
    Everything,
    /// sshd with the three names alone.
    ThreeNames,
    /// sshd as Debian ships it: `LANG LC_*`.
    Locale,
    /// sshd with no `AcceptEnv`.
    Nothing,
    Dropbear,
}

#[derive(Clone, Copy)]
pub struct ServerSpec<'a> {
    pub accepts: Accepts,
    /// The login shell: bash, zsh, dash, ksh, ash, fish or tcsh.
    pub shell: &'a str,
    /// More lines for sshd_config. They outrank the lab's own.
    pub sshd_config: &'a str,
}

impl Default for ServerSpec<'_> {
    fn default() -> Self {
        Self {
            accepts: Accepts::Everything,
            shell: "bash",
            sshd_config: "",
        }
    }
}

/// Its name is its alias in the client's ssh_config, its host name and its user.
pub struct Server {
    pub name: String,
    pub port: u16,
    /// Holds `sshd_config`, `host_key`, `log`, `pid` and `home`.
    pub folder: String,
    pub home: String,
    start: String,
}

impl Lab {
    /// Starts an sshd that accepts every variable, with bash and no hook.
    pub fn server(&self, name: &str) -> Server {
        self.server_with(name, ServerSpec::default())
    }

    /// Like [`Lab::server`], with more lines for sshd_config.
    pub fn sshd(&self, name: &str, sshd_config: &str) -> Server {
        self.server_with(
            name,
            ServerSpec {
                sshd_config,
                ..ServerSpec::default()
            },
        )
    }

    /// Like [`Lab::server`], of another kind or with another login shell.
    pub fn server_of(&self, name: &str, accepts: Accepts, shell: &str) -> Server {
        self.server_with(
            name,
            ServerSpec {
                accepts,
                shell,
                sshd_config: "",
            },
        )
    }

    pub fn server_with(&self, name: &str, spec: ServerSpec) -> Server {
        self.servers.set(self.servers.get() + 1);
        let port = 2200 + self.servers.get();
        let folder = format!("{ROOT}/hosts/{name}");
        let home = format!("{folder}/home");
        self.add_user(name, port, spec.shell, &home);

        let dropbear = spec.accepts == Accepts::Dropbear;
        let start = if dropbear {
            format!("dropbear -m -r {folder}/host_key -p 127.0.0.1:{port} -P {folder}/pid")
        } else {
            self.write(
                format!("{folder}/sshd_config"),
                sshd_config(&spec, port, &folder),
            );
            format!("/usr/sbin/sshd -f {folder}/sshd_config -E {folder}/log")
        };
        let make_key = if dropbear {
            "dropbearkey -t ed25519 -f host_key | grep ^ssh- >host_key.pub"
        } else {
            "ssh-keygen -q -t ed25519 -N '' -f host_key"
        };
        self.ok(&format!(
            "cd {folder} && {make_key} &&
             echo \"[127.0.0.1]:{port} $(cut -d' ' -f1,2 host_key.pub)\" >>~/.ssh/known_hosts"
        ));
        let alias = format!("Host {name}\n  HostName 127.0.0.1\n  Port {port}\n  User {name}\n");
        self.append(".ssh/config", &alias);
        let server = Server {
            name: name.to_owned(),
            port,
            folder,
            home,
            start,
        };
        server.start(self);
        server
    }

    fn add_user(&self, name: &str, id: u16, shell: &str, home: &str) {
        let shell = if shell == "ash" {
            self.ok(&format!("ln -sf /bin/busybox {ROOT}/bin/ash"));
            format!("{ROOT}/bin/ash")
        } else {
            format!("/bin/{shell}")
        };
        assert!(fs::exists(&shell).unwrap(), "no {shell}; use tests/run");
        self.append("/etc/shells", &format!("{shell}\n"));
        self.append(
            "/etc/passwd",
            &format!("{name}:x:{id}:{id}::{home}:{shell}\n"),
        );
        self.append("/etc/group", &format!("{name}:x:{id}:\n"));
        self.append(
            "/etc/shadow",
            &format!("{name}:{PASSWORD_HASH}:19000::::::\n"),
        );
        // An empty .zshrc keeps zsh from offering its set-up menu.
        self.ok(&format!(
            "mkdir -p {home}/.ssh && cp ~/.ssh/id_ed25519.pub {home}/.ssh/authorized_keys &&
             cp /etc/skel/.bashrc /etc/skel/.profile {home} && touch {home}/.hushlogin {home}/.zshrc &&
             chown -R {name}: {home}"
        ));
    }
}

impl Server {
    /// Starts listening, at first or after [`Server::stop`].
    pub fn start(&self, lab: &Lab) {
        let Self { name, start, .. } = self;
        lab.ok(&format!(
            "unshare --uts sh -c 'hostname {name} && exec {start}'"
        ));
        wait_until("the server listens", || self.listens());
    }

    /// Kills the server and every connection that it has.
    pub fn stop(&self, lab: &Lab) {
        let host = |pid: &str| fs::read_link(format!("/proc/{pid}/ns/uts")).ok();
        let pid_file = format!("{}/pid", self.folder);
        let mut ours = None;
        wait_until("the server has written its pid", || {
            ours = (fs::read_to_string(&pid_file).ok()).and_then(|pid| host(pid.trim()));
            ours.is_some()
        });
        lab.signal(Signal::SIGKILL, |pid, _| host(&pid.to_string()) == ours);
        wait_until("the server is gone", || !self.listens());
    }

    fn listens(&self) -> bool {
        TcpStream::connect(("127.0.0.1", self.port)).is_ok()
    }

    /// Writes a file in the user's home, as that user.
    pub fn write(&self, lab: &Lab, path: &str, content: &str) {
        lab.write(format!("{}/{path}", self.home), content);
        lab.ok(&format!("chown -R {}: {}", self.name, self.home));
    }

    pub fn read(&self, lab: &Lab, path: &str) -> String {
        lab.read(format!("{}/{path}", self.home))
    }

    /// How many sessions both ends have closed. It needs `LogLevel VERBOSE`.
    pub fn closed_sessions(&self, lab: &Lab) -> usize {
        let log = lab.read(format!("{}/log", self.folder));
        log.matches("Close session:").count()
    }

    /// How many times someone has authenticated to this sshd.
    pub fn logins(&self, lab: &Lab) -> usize {
        let log = lab.read(format!("{}/log", self.folder));
        log.lines().filter(|l| l.starts_with("Accepted ")).count()
    }
}

fn sshd_config(spec: &ServerSpec, port: u16, folder: &str) -> String {
    let accept = match spec.accepts {
        Accepts::Everything => "AcceptEnv X-Hermes-* LANG LC_*",
        Accepts::ThreeNames => "AcceptEnv X-Hermes-Session-Id X-Hermes-Task X-Hermes-Host",
        Accepts::Locale => "AcceptEnv LANG LC_*",
        Accepts::Nothing | Accepts::Dropbear => "",
    };
    format!(
        "{}
{accept}
ListenAddress 127.0.0.1:{port}
ListenAddress [::1]:{port}
HostKey {folder}/host_key
PidFile {folder}/pid
UsePAM no
StrictModes no
PrintMotd no
PrintLastLog no
MaxStartups 500
Subsystem sftp internal-sftp
",
        spec.sshd_config
    )
}
