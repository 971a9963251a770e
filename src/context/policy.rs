//! What may go to which host.

use wildmatch::WildMatch;

use super::{Context, Masked};

/// Public code forges, with their subdomains. The hook has the same list.
pub const FORGES: &[&str] = &[
    "github.com",
    "gitlab.com",
    "bitbucket.org",
    "codeberg.org",
    "sr.ht",
    "gitee.com",
    "gitea.com",
    "dev.azure.com",
    "visualstudio.com",
    "launchpad.net",
    "sourceforge.net",
    "huggingface.co",
    "hf.co",
    "source.developers.google.com",
    "aur.archlinux.org",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    None,
    Basic,
    Full,
    Memory,
}

impl Level {
    pub const ALL: [Self; 4] = [Self::None, Self::Basic, Self::Full, Self::Memory];

    pub fn name(self) -> &'static str {
        ["none", "basic", "full", "memory"][self as usize]
    }
}

/// How closely an agent's commands to a host are checked, from the loosest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GuardLevel {
    Off,
    Brief,
    Ask,
    ReadOnly,
}

impl GuardLevel {
    pub const ALL: [Self; 4] = [Self::Off, Self::Brief, Self::Ask, Self::ReadOnly];

    pub fn name(self) -> &'static str {
        ["off", "brief", "ask", "read-only"][self as usize]
    }
}

/// One `[[host]]` of the settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    /// As in ssh_config: `*` and `?` are wildcards, and `!` excludes.
    pub patterns: Vec<String>,
    pub send: Option<Level>,
    pub label: Option<String>,
    pub forward: bool,
    /// The hook logs each visit to the server's syslog.
    pub syslog: bool,
    /// How long a shared connection outlives its last command, in seconds.
    pub reuse: Option<u32>,
    pub guard: Option<GuardLevel>,
    /// Whether a failed command's last error line is kept.
    pub errors: bool,
    /// Whether it only adds to the next rule that matches.
    pub inherit: bool,
}

impl Rule {
    pub fn matches(&self, alias: &str, host_name: &str) -> bool {
        let fits = |pattern: &str| {
            let pattern = WildMatch::new_case_insensitive(pattern);
            pattern.matches(alias) || pattern.matches(host_name)
        };
        let patterns = || self.patterns.iter();
        !patterns().filter_map(|p| p.strip_prefix('!')).any(fits) && patterns().any(|p| fits(p))
    }

    fn added_to(self, wider: Self) -> Self {
        Self {
            // Those of the rule that sets the level, as `*` does not reach a forge.
            patterns: if self.send.is_some() {
                self.patterns
            } else {
                wider.patterns
            },
            send: self.send.or(wider.send),
            label: self.label.or(wider.label),
            forward: self.forward || wider.forward,
            reuse: self.reuse.or(wider.reuse),
            guard: self.guard.max(wider.guard),
            errors: self.errors || wider.errors,
            syslog: self.syslog || wider.syslog,
            inherit: wider.inherit,
        }
    }

    pub fn is_catch_all(&self) -> bool {
        self.patterns.iter().any(|pattern| pattern == "*")
    }
}

/// The first rule that matches a host, together with what it inherits.
pub fn rule_for(rules: &[Rule], alias: &str, host_name: &str) -> Rule {
    let mut matching = rules.iter().filter(|rule| rule.matches(alias, host_name));
    let mut rule = matching.next().cloned().unwrap_or_default();
    while rule.inherit
        && let Some(wider) = matching.next()
    {
        rule = rule.added_to(wider.clone());
    }
    rule
}

/// A connection, as far as policy cares.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target<'a> {
    pub alias: &'a str,
    pub host_name: &'a str,
    pub user: &'a str,
    /// It is scp, sftp, rsync, git or their like.
    pub transfer: bool,
}

/// Policy's answer for one connection.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    level: Level,
    /// Why, in words that follow "because".
    pub reason: &'static str,
    /// Another program's traffic, which is neither changed nor recorded.
    pub plumbing: bool,
    /// Whether `LC_HERMES_CONTEXT` may go: it drifts onward from a host without the hook.
    pub locale_variable: bool,
    pub rule: Rule,
}

/// Decides by the first rule that matches, and by whether `install` ran there.
pub fn decide(rules: &[Rule], target: &Target, installed: bool) -> Decision {
    let rule = rule_for(rules, target.alias, target.host_name);
    let transfer = target.transfer;
    // `match = "*"` speaks of the user's own servers; a forge has to be named.
    let forge = (target.user == "git" || is_forge(target.host_name))
        && (rule.send.is_none() || rule.is_catch_all());
    let (level, reason) = match rule.send {
        _ if transfer => (Level::None, "this is a transfer"),
        _ if forge => (Level::None, "it is a code forge, or the user is git"),
        Some(level) => (level, "a [[host]] rule says so"),
        None if installed => (Level::Full, "install ran there"),
        None => (Level::Basic, "install has not run there"),
    };
    Decision {
        level,
        reason,
        plumbing: transfer || forge,
        locale_variable: installed || rule.send.is_some(),
        rule,
    }
}

fn is_forge(host_name: &str) -> bool {
    let host = host_name.trim_end_matches('.').to_ascii_lowercase();
    let under = |forge: &&str| {
        (host.strip_suffix(forge)).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    FORGES.iter().any(under) || host.starts_with("git-codecommit.")
}

/// A context cut down to what policy allows: the only thing that the wire encodes.
#[derive(Clone, Debug)]
pub struct Released {
    context: Context,
    forward: bool,
    syslog: bool,
}

impl Decision {
    pub fn level(&self) -> Level {
        self.level
    }

    /// Lowers the level to `ceiling`, if it is above that.
    pub fn cap(&mut self, ceiling: Level, reason: &'static str) {
        if self.level > ceiling {
            (self.level, self.reason) = (ceiling, reason);
        }
    }

    pub fn release(&self, whole: Context) -> Option<Released> {
        let mut context = match self.level {
            Level::None => return None,
            Level::Basic => Context {
                session: whole.session,
                task: whole.task,
                host: whole.host,
                route: whole.route,
                ancestors: whole.ancestors,
                ..Context::default()
            },
            Level::Full => Context {
                memory: Vec::new(),
                user: Vec::new(),
                ..whole
            },
            Level::Memory => whole,
        };
        context.label = self.rule.label.as_deref().map(Masked::new);
        Some(Released {
            context,
            forward: self.rule.forward,
            syslog: self.rule.syslog,
        })
    }
}

impl Released {
    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn forward(&self) -> bool {
        self.forward
    }

    pub fn syslog(&self) -> bool {
        self.syslog
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(patterns: &str, send: Level) -> Rule {
        Rule {
            patterns: patterns.split(' ').map(str::to_owned).collect(),
            send: Some(send),
            ..Rule::default()
        }
    }

    #[test]
    fn the_first_rule_wins_and_defaults_fill_in() {
        let rules = [
            rule("prod-* !prod-test", Level::Memory),
            rule("*.example.org", Level::None),
            rule("gitlab.com", Level::Basic),
        ];
        let everywhere = [rule("*", Level::Full)];
        for (rules, alias, host_name, user, installed, level) in [
            (
                &rules[..],
                "PROD-1",
                "a.example.org",
                "u",
                false,
                Level::Memory,
            ),
            (&rules, "prod-test", "a.example.org", "u", true, Level::None),
            (&rules, "web", "web", "u", false, Level::Basic),
            (&rules, "web", "web", "u", true, Level::Full),
            (&rules, "web", "web", "git", true, Level::None),
            (&rules, "gh", "ssh.github.com", "u", false, Level::None),
            (&rules, "n", "notgithub.com", "u", false, Level::Basic),
            (&rules, "gl", "gitlab.com", "git", false, Level::Basic),
            (&everywhere, "gh", "github.com", "git", false, Level::None),
        ] {
            let target = Target {
                alias,
                host_name,
                user,
                ..Target::default()
            };
            assert_eq!(decide(rules, &target, installed).level, level, "{target:?}");
        }
    }
}
