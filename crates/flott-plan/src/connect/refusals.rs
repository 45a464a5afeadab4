//! All of a table's options that its connector refuses.
//!
//! A connector stops at the first, and names it in quotes. So it is asked again without that option, for as long as
//! the answer is about another one and not about the gap.

use super::watermark::WatermarkOptions;
use super::{definition_of, expanded, of_table};
use crate::Error;
use crate::catalog::Table;
use crate::context::QueryContext;

/// The words of keys that choose which other options there are, or which server is asked. Without such an option the
/// rest would be judged wrongly, or a server that the table does not name would be called.
const DECISIVE: &[&str] = &["catalog", "connector", "endpoint", "format", "kind", "region", "uri", "url"];

/// What a statement does with a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It is a source.
    Read,
    /// It is a sink.
    Write,
}

/// Each error, with the key of the option that it is about if that is known. This may do I/O.
pub fn refused_options(
    table: &Table,
    access: Access,
    context: &QueryContext,
) -> Vec<(Option<String>, Error)> {
    let unset = |(key, value): (&String, &String)| Some((Some(key.clone()), expanded(key, value).err()?));
    let mut refused: Vec<_> = table.options.iter().filter_map(unset).collect();
    let (mut table, mut dropped) = (table.clone(), Vec::<String>::new());
    while let Ok(definition) = definition_of(&table, context) {
        let opened = context.connectors.of(&definition).and_then(|connector| {
            WatermarkOptions::read(&definition.options)?;
            match access {
                Access::Read => connector.source(&definition).map(drop),
                Access::Write => connector.sink(&definition).map(drop),
            }
        });
        let is_unknown = opened.is_ok();
        let Err(error) = opened.and_then(|()| definition.options.finish()) else { break };
        let position = |text: &String| error.message().find(&format!("'{text}'"));
        let named = table.options.keys().filter_map(|key| Some((position(key)?, key.clone()))).min();
        let key = named.map(|(_, key)| key);
        if !is_unknown
            && !dropped.is_empty()
            && (key.is_none() || dropped.iter().any(|old| position(old).is_some()))
        {
            break;
        }
        let by_value =
            || table.options.iter().find(|(_, value)| position(value).is_some()).map(|(key, _)| key.clone());
        refused.push((key.clone().or_else(by_value), of_table(&table, error)));
        let Some(key) = key.filter(|key| is_unknown || !is_decisive(key)) else { break };
        table.options.remove(&key);
        dropped.push(key);
    }
    refused
}

fn is_decisive(key: &str) -> bool {
    // `json.timestamp-format.standard` chooses no format.
    let last = key.rsplit('.').next().unwrap_or(key);
    flott_runtime::is_secret(key) || last.split('-').any(|word| DECISIVE.contains(&word))
}
