//! Holds the imports in `src/` to docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What pure code may not name, as the starts of paths.
const IMPURE: [&str; 14] = [
    "crate::sys",
    "directories",
    "nix",
    "rand",
    "std::env",
    "std::fs",
    "std::io::std",
    "std::net::Tcp",
    "std::os::unix::net",
    "std::process",
    "std::thread",
    "std::time::Instant",
    "std::time::SystemTime",
    "tokio",
];
const IMPURE_CALLS: &str =
    r"::now\(|\.(exists|is_dir|is_file|metadata|canonicalize)\(\)|print(ln)?!";
const PURE_PARTS_OF_SYS: [&str; 1] = ["crate::sys::short_hash"];

struct Source {
    /// Such as `["store", "search"]`.
    module: Vec<String>,
    /// Without comments and tests.
    code: String,
}

impl Source {
    /// Every path that the code names, with `super` and groups in braces written out.
    fn paths(&self) -> Vec<String> {
        let start = Regex::new(r"(?:^|[^\w:])(\w+::)").unwrap();
        let found = start.captures_iter(&self.code);
        let paths = found.flat_map(|found| expand(&self.code[found.get(1).unwrap().start()..]).0);
        paths.map(|path| self.resolve(&path)).collect()
    }

    fn resolve(&self, path: &str) -> String {
        let rest = path.trim_start_matches("super::");
        match (path.len() - rest.len()) / "super::".len() {
            0 => path.to_owned(),
            levels => {
                let parents = self.module[..self.module.len().saturating_sub(levels)].iter();
                let parents: String = parents.map(|name| format!("{name}::")).collect();
                format!("crate::{parents}{rest}")
            }
        }
    }

    /// The names of the modules directly under `parent` that the code uses.
    fn uses_under(&self, parent: &str) -> BTreeSet<String> {
        let paths = self.paths();
        let inside = paths.iter().filter_map(|path| path.strip_prefix(parent));
        inside
            .map(|path| path.split("::").next().unwrap().to_owned())
            .collect()
    }
}

/// The paths at the start of `text`, and the rest of it. `a::{b, c}` gives `a::b` and `a::c`.
fn expand(text: &str) -> (Vec<String>, &str) {
    let text = text.trim_start();
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
    let (path, mut rest) = text.split_at(end.unwrap_or(text.len()));
    if !path.ends_with("::") || !rest.starts_with('{') {
        return (vec![path.to_owned()], rest);
    }
    let mut paths = Vec::new();
    while rest.starts_with(['{', ',']) {
        let (inner, after) = expand(&rest[1..]);
        let inner = inner.iter().filter(|inner| !inner.is_empty());
        paths.extend(inner.map(|inner| format!("{path}{inner}")));
        rest = &after[after.find([',', '}']).unwrap()..];
    }
    (paths, &rest[1..])
}

fn sources() -> Vec<Source> {
    let mut sources = Vec::new();
    let folder = format!("{ROOT}/src/");
    for path in glob::glob(&format!("{}**/*.rs", glob::Pattern::escape(&folder))).unwrap() {
        let path = path.unwrap();
        let name = &path.to_str().unwrap()[folder.len()..];
        let is_test = name.ends_with("tests.rs") || name.contains("/tests/");
        if name == "lib.rs" || name.starts_with("bin/") || is_test {
            continue;
        }
        let name = name.trim_end_matches(".rs").trim_end_matches("/mod");
        let text = fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = code.lines().filter(|line| !line.trim().starts_with("//"));
        sources.push(Source {
            module: name.split('/').map(String::from).collect(),
            code: lines.collect::<Vec<_>>().join("\n"),
        });
    }
    sources
}

/// The table's modules from top to bottom, and whether each is pure.
fn table() -> Vec<(String, bool)> {
    let page = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let (_, parts) = page.split_once("| `src/` |").unwrap();
    let row = Regex::new(r"(?m)^\| `(\w+)(?:/|\.rs)`( \(pure\))? \|").unwrap();
    let rows = row.captures_iter(parts.split("\n\n").next().unwrap());
    rows.map(|row| (row[1].to_owned(), row.get(2).is_some()))
        .collect()
}

#[test]
fn paths_are_written_out() {
    let source = Source {
        module: vec!["store".into(), "open".into()],
        code: "use crate::{app::{A as B, c}, sys,}; super::super::cli::run(super::Store)".into(),
    };
    assert_eq!(
        source.uses_under("crate::"),
        ["app", "cli", "store", "sys"].map(String::from).into()
    );
    assert!(source.paths().contains(&"crate::app::c".into()));
}

#[test]
fn imports_point_down_the_table() {
    let order: Vec<String> = table().into_iter().map(|(name, _)| name).collect();
    let sources = sources();
    let modules: BTreeSet<_> = sources.iter().map(|source| &source.module[0]).collect();
    assert_eq!(modules, order.iter().collect(), "src/ and the table differ");
    let mut faults = Vec::new();
    for source in &sources {
        let used = source.uses_under("crate::");
        let above = order.iter().take_while(|name| **name != source.module[0]);
        for name in above.filter(|name| used.contains(*name)) {
            faults.push(format!("{} uses {name}", source.module.join("::")));
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn pure_code_has_no_files_environment_clock_or_processes() {
    let mut pure = table();
    pure.retain(|(_, is_pure)| *is_pure);
    assert_eq!(pure, [("command".into(), true), ("context".into(), true)]);
    let calls = Regex::new(IMPURE_CALLS).unwrap();
    let mut faults = Vec::new();
    for source in sources() {
        if !pure.iter().any(|(name, _)| *name == source.module[0]) {
            continue;
        }
        let mut found = source.paths();
        found.retain(|path| IMPURE.iter().any(|start| path.starts_with(start)));
        found.retain(|path| !PURE_PARTS_OF_SYS.contains(&path.as_str()));
        found.extend(
            calls
                .find_iter(&source.code)
                .map(|call| call.as_str().to_owned()),
        );
        faults.extend(
            found
                .iter()
                .map(|what| format!("{} uses {what}", source.module.join("::"))),
        );
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn the_built_in_clients_modules_form_no_circle() {
    let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for source in sources() {
        if let [top, name, ..] = &source.module[..]
            && top == "builtin"
        {
            let mut others = source.uses_under("crate::builtin::");
            others.remove(name);
            uses.entry(name.clone()).or_default().extend(others);
        }
    }
    assert!(!uses.is_empty());
    // Take away the modules that use none of those left. Only a circle stops that.
    while let Some(last) = uses
        .keys()
        .find(|name| !uses[*name].iter().any(|used| uses.contains_key(used)))
    {
        uses.remove(&last.clone());
    }
    assert!(uses.is_empty(), "there is a circle among {uses:#?}");
}
