//! What the line editor needs to know of SQL: colours, completions, and when input is whole.

use std::borrow::Cow;

use console::Style;
use flott_sql::script::{Kind, Piece, pieces, statements};
use flott_sql::service::{is_keyword, word_start};
use rustyline::completion::Completer;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use super::commands::Command;

/// Gives the words that may stand at a byte of the input.
pub(crate) type Complete = Box<dyn Fn(&str, usize) -> Vec<String>>;

pub(super) struct Editing(pub Complete);

impl Completer for Editing {
    type Candidate = String;

    fn complete(&self, sql: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(word_start(sql, cursor).map_or((cursor, Vec::new()), |start| (start, (self.0)(sql, cursor))))
    }
}

impl Highlighter for Editing {
    fn highlight<'l>(&self, sql: &'l str, _: usize) -> Cow<'l, str> {
        let paint = |piece: Piece<'_>| {
            let style = match piece.kind {
                Kind::Word if is_keyword(piece.text) => Style::new().blue().bold(),
                Kind::Text => Style::new().green(),
                Kind::Number => Style::new().magenta(),
                Kind::Comment => Style::new().dim(),
                _ => Style::new(),
            };
            style.apply_to(piece.text).to_string()
        };
        pieces(sql).map(paint).collect()
    }

    fn highlight_char(&self, _: &str, _: usize, change: CmdKind) -> bool {
        change != CmdKind::MoveCursor
    }
}

impl Validator for Editing {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let is_whole = statements(context.input()).is_some() || Command::parse(context.input()).is_some();
        Ok(if is_whole { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Hinter for Editing {
    type Hint = String;
}

impl Helper for Editing {}
