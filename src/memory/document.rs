//! A list of entries within a limit, in Hermes's format. Pure.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::context::Masked;

const DELIMITER: &str = "\n§\n";

/// One change, named as Hermes names it in its queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Edit {
    Add { content: String },
    Replace { old_text: String, content: String },
    Remove { old_text: String },
}

impl Edit {
    /// The text that it would write.
    pub fn content(&self) -> Option<&str> {
        match self {
            Self::Add { content } | Self::Replace { content, .. } => Some(content),
            Self::Remove { .. } => None,
        }
    }

    pub fn summary(&self) -> String {
        match self {
            Self::Add { content } => format!("add {content}"),
            Self::Replace { old_text, content } => format!("replace {old_text} → {content}"),
            Self::Remove { old_text } => format!("remove {old_text}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub entries: Vec<String>,
    /// In code points, delimiters included.
    pub limit: usize,
}

impl Document {
    pub fn parse(text: &str, limit: usize) -> Self {
        let lines: Vec<&str> = text.lines().collect();
        let mut entries: Vec<String> = Vec::new();
        for entry in lines.split(|line| line.trim() == "§") {
            let entry = entry.join("\n").trim().to_owned();
            if !entry.is_empty() && !entries.contains(&entry) {
                entries.push(entry);
            }
        }
        Self { entries, limit }
    }

    /// The file's content. Hermes rewrites a file only if it is in exactly this form.
    pub fn text(&self) -> String {
        self.entries.join(DELIMITER)
    }

    pub fn size(&self) -> usize {
        self.text().chars().count()
    }

    pub fn percent(&self) -> usize {
        self.size() * 100 / self.limit.max(1)
    }

    pub fn usage(&self) -> String {
        format!(
            "{}% ({} of {} characters)",
            self.percent(),
            self.size(),
            self.limit
        )
    }

    /// The document after all of `edits`. Only the end result has to fit.
    pub fn edited(&self, edits: &[Edit]) -> Result<Self> {
        let mut next = self.clone();
        for edit in edits {
            match edit {
                Edit::Add { content } => next.entries.push(content.clone()),
                Edit::Replace { old_text, content } => {
                    let index = next.find(old_text)?;
                    next.entries[index] = content.clone();
                }
                Edit::Remove { old_text } => drop(next.entries.remove(next.find(old_text)?)),
            }
            next = Self::parse(&next.text(), self.limit);
        }
        // A file that an editor overfilled must be able to shrink.
        ensure!(
            next.size() <= self.limit.max(self.size()),
            "that would make {} characters, and the limit is {}; nothing was changed. \
             Merge or remove some of these first:{}",
            next.size(),
            self.limit,
            listed(&self.entries)
        );
        Ok(next)
    }

    fn find(&self, piece: &str) -> Result<usize> {
        let piece = piece.trim();
        ensure!(!piece.is_empty(), "give a piece of the entry's text");
        let entries = || self.entries.iter();
        // Otherwise an entry that is part of another could never be named.
        if let Some(index) = entries().position(|entry| entry == piece) {
            return Ok(index);
        }
        let found: Vec<String> = entries().filter(|e| e.contains(piece)).cloned().collect();
        match (
            found.len(),
            entries().position(|entry| entry.contains(piece)),
        ) {
            (1, Some(index)) => Ok(index),
            (0, _) if self.entries.is_empty() => bail!("there are no entries"),
            (0, _) => bail!(
                "no entry holds that text (case counts); they are:{}",
                listed(&self.entries)
            ),
            (count, _) => bail!(
                "{count} entries hold that text; give more of one:{}",
                listed(&found)
            ),
        }
    }
}

fn listed(entries: &[String]) -> String {
    let line = |entry: &String| format!("\n- {}", Masked::line(entry, Masked::LIMIT));
    entries.iter().map(line).collect()
}
