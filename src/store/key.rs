//! Names an item on every device. A key outlives a pruned item, so it holds none of its text.

use std::fmt;

use super::Scope;
use crate::context::SessionId;
use crate::sys;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Key {
    Session(SessionId),
    /// The scope, the owner, and a hash of the value's key.
    Value(Scope, String, String),
    Record(String),
}

impl Key {
    pub fn value(scope: Scope, owner: &str, key: &str) -> Self {
        Self::Value(scope, owner.to_owned(), sys::short_hash(key.as_bytes()))
    }

    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once('/')? {
            ("session", id) => SessionId::non_empty(id).map(Self::Session),
            ("record", uid) => Some(Self::Record(uid.to_owned())),
            ("value", rest) => {
                let (scope, rest) = rest.split_once('/')?;
                let (key, owner) = rest.split_once('/')?;
                match Scope::named(scope) {
                    Scope::Local => None,
                    scope => Some(Self::Value(scope, owner.to_owned(), key.to_owned())),
                }
            }
            _ => None,
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Session(id) => write!(formatter, "session/{id}"),
            Self::Value(scope, owner, key) => {
                write!(formatter, "value/{}/{key}/{owner}", scope.name())
            }
            Self::Record(uid) => write!(formatter, "record/{uid}"),
        }
    }
}
