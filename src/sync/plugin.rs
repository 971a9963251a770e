//! Copies what is new in the context-anchor plugin's `sessions` table, which is only read.

use anyhow::Result;
use tokio_postgres::types::Type;

use super::link::Link;
use crate::store::Store;
use crate::store::mirror::PluginRow;

/// Transactions that are further apart cannot be compared by their 32-bit ids.
const COMPARABLE: i64 = 1 << 30;

pub fn mirror(link: &Link, store: &Store) -> Result<()> {
    // Many programs have a table of that name.
    let is_the_plugins = "SELECT count(*) = 3 FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
         WHERE attrelid = to_regclass('sessions') AND relkind = 'r' AND has_table_privilege(attrelid, 'SELECT')
             AND attname IN ('session_id', 'state_json', 'updated_at')";
    if !link.row(is_the_plugins, &[])?.try_get::<_, bool>(0)? {
        return store.replace_mirror(&[], 0);
    }
    // Rows are told by the transaction that wrote them: `updated_at` is by some device's clock.
    let survey = "SELECT count(*), txid_snapshot_xmin(txid_current_snapshot()) FROM sessions";
    let survey = link.row(survey, &[])?;
    let (count, mark): (i64, i64) = (survey.try_get(0)?, survey.try_get(1)?);
    let since = store.mirror_mark()?;
    if since > 0 && (0..COMPARABLE).contains(&(mark - since)) {
        store.update_mirror(&rows(link, Some(since))?, mark)?;
        if store.mirror_size()? == count {
            return Ok(());
        }
    }
    store.replace_mirror(&rows(link, None)?, mark)
}

fn rows(link: &Link, since: Option<i64>) -> Result<Vec<PluginRow>> {
    let query =
        "SELECT session_id::text, left(state_json::text, 1048576), to_json(updated_at) #>> '{}'
         FROM sessions WHERE $1 IS NULL OR age(xmin) <= age(($1 % 4294967296)::text::xid)";
    let rows = link.query(query, &[(&since, Type::INT8)])?;
    let read = |row: &tokio_postgres::Row| {
        let text = |index| {
            row.try_get::<_, Option<&str>>(index)
                .map(Option::unwrap_or_default)
        };
        Ok(PluginRow::new(text(0)?, text(1)?, text(2)?))
    };
    rows.iter().map(read).collect()
}
