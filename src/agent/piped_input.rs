//! `cat log | AGENT -p REQUEST` joins both in one message. Only the request may become the
//! task, since that is sent to servers.

use crate::sys::ancestry;

/// The hook's shell, perhaps a launcher, and the agent.
const GENERATIONS: usize = 3;

/// The request on the agent's command line, if `message` adds lines to that, or else all of it.
pub fn request_in(message: String) -> String {
    if !message.trim().contains('\n') {
        return message;
    }
    for pid in ancestry::ancestors().take(GENERATIONS) {
        let words = ancestry::command_line(pid).unwrap_or_default();
        for word in words.iter().skip(1).filter_map(|word| word.to_str()) {
            let request = word.strip_prefix("--prompt=").unwrap_or(word).trim();
            if is_joined(&message, request) {
                log::debug!("the message has piped input, which is no part of the request");
                return request.to_owned();
            }
        }
    }
    message
}

/// Gemini puts the input first, and the others last. OpenCode quotes the request.
fn is_joined(message: &str, request: &str) -> bool {
    let quoted = format!("\"{}\"\n", request.replace('"', "\\\""));
    !request.is_empty()
        && (message.starts_with(&format!("{request}\n"))
            || message.starts_with(&quoted)
            || message.trim_end().ends_with(&format!("\n{request}")))
}
