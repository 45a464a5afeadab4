//! `UPDATE`, `DELETE`, `TRUNCATE TABLE` and `COPY`.

use itertools::Itertools;

use super::Parser;
use super::ast::{CopyTo, Edit, Expr, Name, Property};
use super::lexer::TokenKind;
use crate::{Error, Result};

impl Parser<'_> {
    /// `verb` has been taken.
    pub(super) fn edit(&mut self, verb: &str) -> Result<Edit> {
        let (table, start, hints) = (self.path()?, self.next, self.hints()?);
        let mut edit =
            Edit { table, hints, alias: None, assignments: Vec::new(), filter: None, form: String::new() };
        if verb != "TRUNCATE TABLE" {
            edit.alias =
                (self.take("AS") || !self.at("SET") && self.at_name()).then(|| self.name()).transpose()?;
            if verb == "UPDATE" {
                self.expect("SET")?;
                edit.assignments = self.list(Self::assignment)?;
            }
            edit.filter = self.after("WHERE", Self::expr)?;
        }
        Ok(Edit { form: self.form_since(start), ..edit })
    }

    /// The tokens from `start` on, without the case of keywords and functions, and without the logins among options.
    fn form_since(&self, start: usize) -> String {
        let token = |at: usize| {
            let [key, sign, own] = [2, 1, 0].map(|back| self.token(at.saturating_sub(back)));
            let option = match &key.kind {
                TokenKind::Text(key) if sign.is("=") => Some(key),
                TokenKind::Word(key) | TokenKind::Quoted(key) if sign.is("=>") => Some(key),
                _ => None,
            };
            match (&own.kind, option) {
                (TokenKind::Text(value), Some(key)) => {
                    format!("'{:?}", flott_runtime::identifying(key, value))
                }
                (TokenKind::Text(value), None) => format!("'{value:?}"),
                (TokenKind::Word(name) | TokenKind::Quoted(name), _)
                    if self.names_taken.contains(&at) && !self.token(at + 1).is("(") =>
                {
                    format!("{name:?}")
                }
                _ => self.script[own.bytes.clone()].to_uppercase(),
            }
        };
        (start..self.next).map(token).join(" ")
    }

    /// `name = value`.
    pub(super) fn assignment(&mut self) -> Result<(Name, Expr)> {
        let column = self.name()?;
        self.expect("=")?;
        Ok((column, self.expr()?))
    }

    /// What follows `COPY`.
    pub(super) fn copy(&mut self) -> Result<CopyTo> {
        let (start, query) = (self.next, self.query_or_table(Self::table_primary)?);
        if self.at("FROM") {
            return Err(Error::unsupported("COPY FROM")
                .with_hint("write INSERT INTO t SELECT * FROM 'file'")
                .at(self.place()));
        }
        self.expect("TO")?;
        let path = Name { place: self.place(), text: self.string()? };
        let has_options = self.take("WITH") || self.at("(");
        let options = if has_options { self.tuple(Self::copy_option)? } else { Vec::new() };
        Ok(CopyTo { query, path, options, form: self.form_since(start) })
    }

    /// A table's option, or one of those that DuckDB and PostgreSQL spell as words.
    fn copy_option(&mut self) -> Result<Property> {
        if self.at_string() {
            return self.property();
        }
        let place = self.place();
        let (key, value) = match self.expect_any(&["FORMAT", "HEADER", "DELIMITER"])? {
            "FORMAT" if self.at_string() => ("format", self.string()?.to_lowercase()),
            "FORMAT" => ("format", self.word()?.text.to_lowercase()),
            "HEADER" => ("csv.header", self.take_any(&["TRUE", "FALSE"]).unwrap_or("TRUE").to_lowercase()),
            _ => ("csv.field-delimiter", self.string()?),
        };
        Ok(Property { key: Name { text: key.to_owned(), place }, value })
    }
}
