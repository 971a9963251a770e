//! Programs in other languages, judged by the functions that they call.

use super::analysis::Kind;
use super::args::matches_any;
use super::effect::Effect;
use super::text::Text;
use super::walker::Walker;

/// Functions of Python, JavaScript and PHP that change nothing, and keywords that a bracket follows.
const READING_CALLS: &str = "print pprint len str int float bool list dict set tuple sorted sum min max \
    range enumerate zip map filter repr type round any all isinstance format join split splitlines strip \
    rstrip lower upper startswith endswith get keys values items append load loads dumps safe_load \
    safe_load_all read readline readlines read_text decode encode b64encode b64decode hexdigest sha256 md5 \
    getenv getcwd listdir exists isfile isdir getsize cpu_count gethostname gethostbyname platform \
    python_version version now utcnow time isoformat strftime fromtimestamp uuid4 token_hex token_urlsafe \
    is_available device_count get_device_name findall search match group Counter most_common Path exit \
    log require parse stringify readFileSync toString phpinfo phpversion ini_get var_dump print_r \
    in if for and or not while open";
const MONGO_READING: &str = "find findOne count* estimatedDocumentCount distinct aggregate stats status \
    serverStatus conf config isMaster hello version get* list* print* currentOp explain sort limit skip \
    pretty toArray forEach map *Size ObjectId ISODate Date stringify hostInfo";

impl Walker {
    pub fn code(&mut self, program: &str, text: &Text) {
        self.assume_python_bodies(text);
        let calls = calls(text);
        if calls
            .iter()
            .any(|name| matches_any("rmtree rmSync rm_rf", name))
        {
            self.add(Effect::new(
                Kind::Destroy,
                &format!("removed a folder with {program}"),
            ));
            return;
        }
        let only_reads = if matches_any("perl* ruby*", program) {
            !matches_any(
                "*system* *exec* *unlink* *open* *`* *qx* *%x* *rename* *mkdir* *rmdir* *chmod* *chown* *kill* *File* *link* *truncate* *require*",
                text,
            )
        } else {
            let writes = calls.contains(&"open")
                && matches_any(
                    "*'w* *\"w* *'a'* *\"a\"* *'ab* *'x* *+'* *+\"* *mode*",
                    text,
                );
            let prints = calls
                .iter()
                .any(|name| matches_any("print* pprint log php* var_dump *load*", name))
                || text.starts_with("echo ")
                || text.starts_with("import ") && calls.is_empty();
            prints
                && !writes
                && !text.contains('`')
                && calls.iter().all(|name| matches_any(READING_CALLS, name))
        };
        if !only_reads {
            self.ran(&format!("a {program} script"));
        }
    }

    /// A script may hand shell text to a shell.
    fn assume_python_bodies(&mut self, text: &Text) {
        if matches_any("*cat*<<* *tee*<<*", text)
            && matches_any("*subprocess* *system(* *exec*", text)
        {
            self.assume_bodies(text);
        }
    }

    pub fn mongo(&mut self, text: &Text) {
        let calls = calls(text);
        let plain = text.as_str().replace(' ', "");
        let runs_command = !matches_any(
            "*Command(*ping* *Command(*Status* *Command(*list* *Command(*get*",
            &plain,
        );
        for name in calls {
            let effect = match name {
                "dropDatabase" => Effect::new(Kind::Destroy, "dropped a database"),
                "drop" => Effect::new(Kind::Destroy, "dropped a collection"),
                "deleteMany" | "remove" => Effect::new(Kind::Destroy, "deleted documents"),
                "aggregate" if matches_any("*$out* *$merge*", text) => {
                    Effect::change("ran mongo aggregate")
                }
                "runCommand" | "adminCommand" if !runs_command => continue,
                _ if matches_any(MONGO_READING, name) => continue,
                _ => Effect::change(&format!("ran mongo {name}")),
            };
            self.add(effect);
        }
        if !text.is_known() && !text.contains('(') {
            self.ran("a mongo script");
        }
    }
}

/// The names that an opening bracket follows.
fn calls(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for (at, _) in code.match_indices('(') {
        let before = code[..at].trim_end_matches(' ');
        let start = before
            .trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_')
            .len();
        if start < before.len() {
            names.push(&before[start..]);
        }
    }
    names
}
