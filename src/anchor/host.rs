//! What the store knows of one host.

use anyhow::Result;

use super::Anchor;
use crate::context::Context;
use crate::store::Scope;

impl Anchor {
    /// Adds what is known of the host at `address`.
    pub fn add_host(&self, context: &mut Context, address: &str) -> Result<()> {
        let notes = self.store.values(Scope::Host, address)?;
        context.notes = notes.into_iter().filter_map(|note| note.text).collect();
        context.history.clear();
        Ok(())
    }
}
