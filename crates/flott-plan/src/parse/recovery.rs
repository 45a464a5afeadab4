//! Parses as much of a script as it can, for a list of all that is wrong with it.

use super::Parser;
use super::ast::{Name, Path, Statement};
use super::lexer::TokenKind;
use crate::{Error, Place, script};

/// A statement, or why it is none. One that only lacks its `;` has both.
pub struct ParsedStatement {
    /// Where it starts.
    pub place: Place,
    /// What its first words say that it creates, alters, drops or uses.
    pub target: Option<(Verb, Target)>,
    /// `None` if it does not parse.
    pub statement: Option<Statement>,
    /// Its first fault.
    pub error: Option<Error>,
}

/// What a definition does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// `CREATE` or `REPLACE`.
    Create,
    /// `ALTER`.
    Alter,
    /// `DROP`.
    Drop,
    /// `USE`.
    Use,
}

/// What a definition is about.
#[derive(Clone, Debug)]
pub enum Target {
    /// A table, materialized or not.
    Table(Path),
    /// A view.
    View(Path),
    /// A function.
    Function(Path),
    /// A database.
    Database(Path),
    /// A catalog.
    Catalog(Name),
}

/// Each statement of a script, up to any `QUIT` or `EXIT`. After an error it goes on at the next `;`.
///
/// The `INSERT`s of a statement set that does not parse follow its error as statements of their own.
pub fn parse_each(script: &str) -> Vec<ParsedStatement> {
    let error = match Parser::new(script) {
        Ok(parser) => return parser.each_statement(),
        Err(error) => error,
    };
    // After a quote that is missing, strings and code have changed places, and an error could show a secret.
    let place = error.place().unwrap_or(Place::new(1, 1));
    let line_start: usize =
        script.split_inclusive('\n').take(place.line.saturating_sub(1) as usize).map(str::len).sum();
    let ends = script::tokens(&script[..line_start]).into_iter().filter(|token| token.is(";"));
    let before = Parser::new(&script[..ends.map(|token| token.end()).max().unwrap_or_default()]);
    let before = before.map(Parser::each_statement).unwrap_or_default();
    let mut statements: Vec<_> = before.into_iter().take_while(|parsed| parsed.error.is_none()).collect();
    let error = match statements.last().filter(|_| error.hint().is_none()) {
        Some(last) => error.with_hint(format_args!(
            "nothing after the statement at line {} can be checked",
            last.place.line
        )),
        None => error,
    };
    statements.push(ParsedStatement { place, target: None, statement: None, error: Some(error) });
    statements
}

impl Parser<'_> {
    fn each_statement(mut self) -> Vec<ParsedStatement> {
        let (mut statements, mut is_in_set) = (Vec::new(), false);
        loop {
            while self.take(";") {}
            if self.peek(0).kind == TokenKind::End || self.at_any(&["QUIT", "EXIT"]) && self.at_end_after(1) {
                return statements;
            }
            if is_in_set && self.take("END") {
                is_in_set = false;
                continue;
            }
            let (start, place) = (self.next, self.place());
            let target = self.target();
            (self.next, self.depth, self.deepest, self.names_file) = (start, 0, 0, false);
            let (mut statement, mut error) = match self.statement() {
                Ok(statement) => (Some(statement), None),
                Err(error) => (None, Some(error.at(place))),
            };
            if statement.is_some() && !self.at_statement_end() {
                error = Some(self.expected("the end of the statement"));
                statement.take_if(|_| !self.at_any(&["CREATE", "INSERT"]));
            }
            if statement.is_none() {
                self.next = start;
                is_in_set |= self.skip_statement();
            }
            statements.push(ParsedStatement { place, target, statement, error });
        }
    }

    /// Stops at the statement's end, or at the first `INSERT` of a statement set, and says whether it is the latter.
    fn skip_statement(&mut self) -> bool {
        while !self.at_statement_end() {
            if self.take("STATEMENT SET") {
                self.take("BEGIN");
                return true;
            }
            self.next += 1;
        }
        false
    }

    fn target(&mut self) -> Option<(Verb, Target)> {
        let verbs = ["CREATE OR REPLACE", "CREATE OR ALTER", "CREATE", "REPLACE", "ALTER", "DROP", "USE"];
        let verb = match self.take_any(&verbs)? {
            "USE" if self.take("CATALOG") => return Some((Verb::Use, Target::Catalog(self.word().ok()?))),
            "USE" if self.at("MODULES") && !self.at_end_after(1) => return None,
            "USE" => return Some((Verb::Use, Target::Database(self.loose_path()?))),
            "ALTER" => Verb::Alter,
            "DROP" => Verb::Drop,
            _ => Verb::Create,
        };
        while self.take_any(&["TEMPORARY", "SYSTEM", "MATERIALIZED", "EXTERNAL"]).is_some() {}
        let object = self.take_any(&["TABLE", "VIEW", "FUNCTION", "DATABASE", "CATALOG"])?;
        self.take_any(&["IF NOT EXISTS", "IF EXISTS"]);
        let target = match object {
            "TABLE" => Target::Table(self.loose_path()?),
            "VIEW" => Target::View(self.loose_path()?),
            "FUNCTION" => Target::Function(self.loose_path()?),
            "DATABASE" => Target::Database(self.loose_path()?),
            _ => Target::Catalog(self.word().ok()?),
        };
        Some((verb, target))
    }

    /// It may start with a keyword, since that may be the statement's fault.
    fn loose_path(&mut self) -> Option<Path> {
        let mut parts = vec![self.word().ok()?];
        while self.take(".") {
            parts.push(self.word().ok()?);
        }
        Some(Path(parts))
    }
}
