//! Finds the ssh in a compound command.

use std::ffi::OsString;

use brush_parser::ast::{
    AndOr, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    IoFileRedirectTarget, IoRedirect, Pipeline, SimpleCommand,
};
use brush_parser::word::{self, WordPiece, WordPieceWithSource};
use brush_parser::{ParserOptions, Token};

use super::DEEPEST;
use super::launchers::{base_name, see_through};
use crate::command::ssh_args::CommandLine;

/// Commands that are no work of their own beside an ssh.
const INCIDENTAL: [&str; 13] = [
    "", ":", "[", "cd", "echo", "exit", "export", "printf", "read", "set", "sleep", "test", "true",
];
const SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "ksh"];
/// The most tokens that are parsed.
const TOKENS: usize = 4000;

/// One ssh in a command.
#[derive(Debug)]
pub struct Jump {
    pub line: CommandLine,
    /// `None` when only running the command would tell.
    pub host: Option<String>,
    /// It leads to the wrapper, where that is on the PATH.
    pub by_path: bool,
    pub as_other_user: bool,
}

#[derive(Debug, Default)]
pub struct Jumps {
    pub jumps: Vec<Jump>,
    /// Whatever else the command runs only feeds, filters or frames an ssh.
    pub nothing_else: bool,
}

/// A command that cannot be parsed has none.
pub fn jumps(command: &str) -> Jumps {
    let mut search = Search::default();
    search.script(command);
    Jumps {
        jumps: search.jumps,
        nothing_else: search.others == 0,
    }
}

#[derive(Default)]
struct Search {
    jumps: Vec<Jump>,
    others: usize,
    depth: usize,
}

impl Search {
    fn script(&mut self, script: &str) {
        let program = (self.depth < DEEPEST && script.contains("ssh"))
            .then(|| super::tokens(script))
            .flatten()
            .filter(|tokens| tokens.len() <= TOKENS && keyword_depth(tokens) <= DEEPEST)
            .and_then(|tokens| brush_parser::parse_tokens(&tokens, &ParserOptions::default()).ok());
        let Some(program) = program else {
            self.others += 1;
            return;
        };
        self.depth += 1;
        program
            .complete_commands
            .iter()
            .for_each(|list| self.list(list));
        self.depth -= 1;
    }

    fn list(&mut self, list: &CompoundList) {
        for item in &list.0 {
            self.pipeline(&item.0.first);
            for AndOr::And(pipeline) | AndOr::Or(pipeline) in &item.0.additional {
                self.pipeline(pipeline);
            }
        }
    }

    fn pipeline(&mut self, pipeline: &Pipeline) {
        let others = self.others;
        let mut has_own_ssh = false;
        for command in &pipeline.seq {
            let before = self.jumps.len();
            self.command(command);
            has_own_ssh |= self.jumps.len() > before && matches!(command, Command::Simple(_));
        }
        if has_own_ssh && pipeline.seq.len() > 1 {
            self.others = others;
        }
    }

    fn command(&mut self, command: &Command) {
        match command {
            Command::Simple(simple) => self.simple(simple),
            Command::Compound(compound, _) => self.compound(compound),
            Command::Function(function) => self.compound(&function.body.0),
            Command::ExtendedTest(..) => {}
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        match compound {
            CompoundCommand::Arithmetic(_) => {}
            CompoundCommand::ArithmeticForClause(clause) => self.list(&clause.body.list),
            CompoundCommand::ForClause(clause) => self.list(&clause.body.list),
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.list(&subshell.list),
            CompoundCommand::Coprocess(coprocess) => self.command(&coprocess.body),
            CompoundCommand::CaseClause(clause) => {
                (clause.cases.iter().flat_map(|case| &case.cmd)).for_each(|list| self.list(list));
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0);
                self.list(&clause.1.list);
            }
            CompoundCommand::IfClause(clause) => {
                self.list(&clause.condition);
                self.list(&clause.then);
                for branch in clause.elses.iter().flatten() {
                    branch
                        .condition
                        .iter()
                        .chain([&branch.body])
                        .for_each(|list| self.list(list));
                }
            }
        }
    }

    fn simple(&mut self, command: &SimpleCommand) {
        let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let suffix = command.suffix.iter().flat_map(|suffix| &suffix.0);
        let mut words: Vec<&str> = command
            .word_or_name
            .iter()
            .map(|name| name.value.as_str())
            .collect();
        let mut sets_path = false;
        for (item, is_argument) in prefix
            .map(|item| (item, false))
            .chain(suffix.map(|item| (item, true)))
        {
            match item {
                Item::Word(word) | Item::AssignmentWord(_, word) => {
                    self.word(&word.value);
                    sets_path |= !is_argument && word.value.starts_with("PATH=");
                    words.extend(is_argument.then_some(word.value.as_str()));
                }
                Item::ProcessSubstitution(_, inner)
                | Item::IoRedirect(IoRedirect::File(
                    _,
                    _,
                    IoFileRedirectTarget::ProcessSubstitution(_, inner),
                )) => self.list(&inner.list),
                Item::IoRedirect(_) => {}
            }
        }
        let unquote = |word: &&str| {
            shlex::split(word).map_or_else(|| (*word).to_owned(), |parts| parts.join(" "))
        };
        let words: Vec<String> = words.iter().map(unquote).collect();
        let launched = see_through(&words);
        let program = launched.words.first().map_or("", String::as_str);
        let args = launched.words.get(1..).unwrap_or_default();
        let first = self.jumps.len();
        match base_name(program) {
            "ssh" | "hermes-ssh" => self.ssh(program, args),
            "eval" => self.script(&args.join(" ")),
            shell if SHELLS.contains(&shell) => {
                let is_command_flag = |word: &str| {
                    word.starts_with('-') && !word.starts_with("--") && word.ends_with('c')
                };
                let script = args.windows(2).find(|pair| is_command_flag(&pair[0]));
                self.script(script.map_or("", |pair| &pair[1]));
            }
            other => self.others += usize::from(!INCIDENTAL.contains(&other)),
        }
        for jump in &mut self.jumps[first..] {
            jump.as_other_user |= launched.as_other_user;
            jump.by_path &= !(launched.as_other_user || launched.other_path || sets_path);
        }
    }

    fn ssh(&mut self, program: &str, args: &[String]) {
        let line = CommandLine::parse(&args.iter().map(OsString::from).collect::<Vec<_>>());
        let only_asks = b"GOQV".iter().any(|flag| line.has(*flag));
        let Some(host) = line.host().filter(|_| !only_asks) else {
            self.others += 1;
            return;
        };
        self.jumps.push(Jump {
            line,
            host: Some(host).filter(|host| !host.contains(['$', '`', '{', '*', ' '])),
            by_path: program == "ssh" || base_name(program) == "hermes-ssh",
            as_other_user: false,
        });
    }

    fn word(&mut self, word: &str) {
        if word.contains("ssh") && (word.contains("$(") || word.contains('`')) {
            self.pieces(&word::parse(word, &ParserOptions::default()).unwrap_or_default());
        }
    }

    fn pieces(&mut self, pieces: &[WordPieceWithSource]) {
        for piece in pieces {
            match &piece.piece {
                WordPiece::DoubleQuotedSequence(inner) => self.pieces(inner),
                WordPiece::CommandSubstitution(script)
                | WordPiece::BackquotedCommandSubstitution(script) => self.script(script),
                _ => {}
            }
        }
    }
}

/// How deep `if`, `case` and loops go.
fn keyword_depth(tokens: &[Token]) -> usize {
    let depths = tokens.iter().scan(0usize, |depth, token| {
        match token.to_str() {
            "if" | "case" | "for" | "while" | "until" | "coproc" => *depth += 1,
            "fi" | "esac" | "done" => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}
