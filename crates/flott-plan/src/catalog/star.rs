//! The virtual metadata columns that a `*` leaves out.

use flott_runtime::Settings;
use serde::{Deserialize, Serialize};

use super::TableDefinition;
use crate::Result;
use crate::parse::ast::{ColumnDefinition, ColumnDefinitionKind};

/// The setting for which columns a `*` leaves out.
pub const EXPANSION_STRATEGY: &str = "table.column-expansion-strategy";

const STRATEGIES: [&str; 2] =
    ["EXCLUDE_DEFAULT_VIRTUAL_METADATA_COLUMNS", "EXCLUDE_ALIASED_VIRTUAL_METADATA_COLUMNS"];

/// Whether a `*` leaves out those without a `FROM`, and those with one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ExpansionStrategy([bool; 2]);

impl ExpansionStrategy {
    /// The one that is set.
    pub fn of(settings: &Settings) -> Result<Self> {
        let parse = |text: &str| {
            let mut chosen = Self::default();
            for name in text.split([';', ',', '[', ']', ' ']).filter(|name| !name.is_empty()) {
                chosen.0[STRATEGIES.iter().position(|known| known.eq_ignore_ascii_case(name))?] = true;
            }
            Some(chosen)
        };
        let expected = format!("a list of {}", STRATEGIES.join(" and "));
        Ok(settings.parsed(EXPANSION_STRATEGY, expected, parse)?.unwrap_or_default())
    }

    /// The positions of a table's columns that are left out.
    pub(crate) fn hidden(self, table: &TableDefinition) -> Vec<usize> {
        let hides = |column: &ColumnDefinition| match &column.kind {
            ColumnDefinitionKind::Metadata { key, is_virtual: true, .. } => {
                self.0[usize::from(key.is_some())]
            }
            _ => false,
        };
        (0..table.columns.len()).filter(|&position| hides(&table.columns[position])).collect()
    }
}
