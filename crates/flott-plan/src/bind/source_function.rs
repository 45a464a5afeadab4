//! Connectors that are called as table functions: `FROM name('path', some_option => 'value')`.

use std::collections::BTreeMap;

use flott_table::connector::{self, SourceFunction};

use super::Binder;
use crate::catalog::{DescribedSource, Table, TableDefinition};
use crate::connect::expanded;
use crate::parse::ast::{
    Expr, ExprKind, KeyDefinition, Literal, Name, Path, TableArgument, TableArgumentValue,
};
use crate::{Error, Result};

impl<'a> Binder<'a> {
    pub(super) fn source_function(&self, name: &Path) -> Option<&'a dyn SourceFunction> {
        self.context.connectors.function(&name.to_string().to_lowercase())
    }

    pub(super) fn function_table(&mut self, name: &Path, args: &[TableArgument]) -> Result<Table> {
        let (subject, definition) = self.source_definition(name, args)?;
        self.table(subject, &definition)
    }

    /// The first argument of a call, and the table that the call stands for.
    pub fn source_definition(
        &self,
        name: &Path,
        args: &[TableArgument],
    ) -> Result<(String, TableDefinition)> {
        let unknown = || Error::invalid(format_args!("no connector is a function `{name}`")).at(name.place());
        let function = self.source_function(name).ok_or_else(unknown)?;
        let (mut options, place) = (options_of(name, function.subject(), args)?, name.place());
        options.insert("connector".to_owned(), name.to_string().to_lowercase());
        let found = self.context.inferred.source(&options, || {
            let mut table = connector::TableDefinition {
                options: options
                    .iter()
                    .map(|(key, value)| Ok((key, expanded(key, value)?)))
                    .collect::<Result<_>>()?,
                settings: self.context.settings.clone(),
                ..Default::default()
            };
            table.options.required(function.subject())?;
            let defaults = function.describe(&mut table)?;
            let connector::TableDefinition { schema, partition_keys, primary_key, .. } = table;
            Ok(DescribedSource { schema, partition_keys, primary_key, defaults })
        })?;
        let subject = options[function.subject()].clone();
        options.retain(|key, _| !function.own_arguments().contains(&&**key));
        let names = |columns: &[usize]| {
            Vec::from_iter(
                columns.iter().map(|&column| Name { text: found.schema[column].name.clone(), place }),
            )
        };
        let key = KeyDefinition { name: None, columns: names(&found.primary_key) };
        Ok((
            subject,
            TableDefinition {
                partitioned_by: names(&found.partition_keys),
                primary_key: Some(key).filter(|key| !key.columns.is_empty()),
                options: found.defaults.iter().cloned().chain(options).collect(),
                ..TableDefinition::of_fields(&found.schema, place)
            },
        ))
    }
}

fn options_of(function: &Path, subject: &str, args: &[TableArgument]) -> Result<BTreeMap<String, String>> {
    let option = |(position, arg): (usize, &TableArgument)| {
        let key = match &arg.name {
            Some(name) => Some(name.text.replace('_', "-")),
            None => (position == 0).then(|| subject.to_owned()),
        };
        let value = match &arg.value {
            TableArgumentValue::Scalar(Expr { kind: ExprKind::Literal(literal), .. }) => match literal {
                Literal::Text(text) | Literal::Number(text) => Some(text.clone()),
                Literal::Boolean(truth) => Some(truth.to_string()),
                _ => None,
            },
            _ => None,
        };
        key.zip(value).ok_or_else(|| {
            Error::invalid(format_args!(
                "`{function}` takes its '{subject}' in quotes, and then options as name => 'value'"
            ))
            .at(arg.place)
        })
    };
    args.iter().enumerate().map(option).collect()
}
