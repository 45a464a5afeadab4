//! Flink's grammar, by recursive descent over sqlparser's tokens.
//!
//! sqlparser's own grammar has no hook for table arguments, hints, patterns or Flink's DDL, so the
//! syntax tree in [`ast`] is ours. Each of its parts knows its line and column.

pub mod ast;
mod call;
mod data_type;
mod definition;
mod edit;
mod expr;
mod from;
mod function;
mod json;
mod layout;
mod lexer;
mod pattern;
mod query;
mod rare;
mod recovery;
mod service;
mod statement;

use std::collections::BTreeSet;
use std::fmt::Display;

use flott_table::types::Type;

use crate::script::Redaction;
use crate::{Error, ErrorKind, Place, Result};
use ast::{Distribution, Name, Path, Statement, Written};
use lexer::{Token, TokenKind};
pub use recovery::{ParsedStatement, Target, Verb, parse_each};

/// How deep expressions, types, queries and views may nest. A chain of `AND`, `OR` or `UNION` is one level.
pub const MAX_NESTING: usize = 400;

/// The words that are a name only in backticks. Flink reserves more; these are the ones that the grammar needs.
const RESERVED: &[&str] = &[
    "ALL",
    "AND",
    "AS",
    "BETWEEN",
    "BY",
    "CASE",
    "CREATE",
    "CROSS",
    "DEFINE",
    "DISTINCT",
    "ELSE",
    "END",
    "EXCEPT",
    "FETCH",
    "FOR",
    "FROM",
    "FULL",
    "GROUP",
    "HAVING",
    "IN",
    "INNER",
    "INSERT",
    "INTERSECT",
    "INTO",
    "IS",
    "JOIN",
    "LATERAL",
    "LEFT",
    "LIKE",
    "LIMIT",
    "MATCH_RECOGNIZE",
    "MINUS",
    "NATURAL",
    "NOT",
    "NULL",
    "OFFSET",
    "ON",
    "OR",
    "ORDER",
    "OUTER",
    "OVER",
    "PARTITION",
    "PIVOT",
    "QUALIFY",
    "RIGHT",
    "SELECT",
    "TABLE",
    "TABLESAMPLE",
    "THEN",
    "UNION",
    "UNPIVOT",
    "USING",
    "VALUES",
    "WHEN",
    "WHERE",
    "WINDOW",
    "WITH",
];

/// What other dialects have, and what to write instead.
const FOREIGN: &[(&str, &str)] = &[
    ("::", "write CAST(value AS type)"),
    ("==", "write ="),
    ("MINUS", "write EXCEPT"),
    ("SEMI JOIN", "write WHERE EXISTS (…)"),
    ("ANTI JOIN", "write WHERE NOT EXISTS (…)"),
    (lexer::HINT_START, "a hint goes right after SELECT, or right after a table's name"),
];

/// The statements of a script, up to any `QUIT` or `EXIT`.
pub fn parse_script(script: &str) -> Result<Vec<Statement>> {
    let mut parser = Parser::new(script)?;
    let mut statements = Vec::new();
    loop {
        while parser.take(";") {}
        let quits = parser.take_any(&["QUIT", "EXIT"]).is_some();
        if quits && !parser.at_statement_end() {
            return Err(parser.expected("the end of the statement"));
        }
        if quits || parser.peek(0).kind == TokenKind::End {
            return Ok(statements);
        }
        statements.push(parser.statement()?);
        if !parser.at_statement_end() {
            return Err(parser.expected("the end of the statement"));
        }
    }
}

/// A type, as a column would be declared with it.
pub fn parse_type(text: &str) -> Result<Type> {
    parse_whole(text, "type", Parser::data_type)
}

/// The name of a table, with or without those of its database and its catalog.
pub fn parse_path(text: &str) -> Result<Path> {
    parse_whole(text, "name", Parser::path)
}

pub(crate) fn parse_expr(text: &str) -> Result<Written<ast::Expr>> {
    parse_whole(text, "expression", |parser| parser.written(Parser::expr))
}

pub(crate) fn parse_query(text: &str) -> Result<Written<ast::Query>> {
    parse_whole(text, "query", |parser| parser.written(Parser::query))
}

/// A query's text, with other text in place of some of the paths that [`parse_query`] has found in it.
pub(crate) fn with_paths_replaced(text: &str, replacements: &[(Path, String)]) -> Result<String> {
    let (mut replaced, mut copied, mut start) = (String::new(), 0, 0);
    for token in lexer::tokenize(text)? {
        if replacements.iter().any(|(path, _)| path.place() == token.place) {
            start = token.bytes.start;
        }
        if let Some((_, new)) = replacements.iter().find(|(path, _)| path.last().place == token.place) {
            replaced.extend([&text[copied..start], new]);
            copied = token.bytes.end;
        }
    }
    Ok(replaced + &text[copied..])
}

pub(crate) fn parse_distribution(text: &str) -> Result<Distribution> {
    parse_whole(text, "distribution", |parser| {
        parser.expect("DISTRIBUTED").and_then(|()| parser.distribution())
    })
}

fn parse_whole<'a, T>(
    text: &'a str,
    noun: &str,
    parse: impl FnOnce(&mut Parser<'a>) -> Result<T>,
) -> Result<T> {
    let mut parser = Parser::new(text)?;
    let parsed = parse(&mut parser)?;
    if parser.at_statement_end() {
        Ok(parsed)
    } else {
        Err(parser.expected(format_args!("the end of the {noun}")))
    }
}

pub(crate) fn too_deep() -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format_args!("the statement is nested more than {MAX_NESTING} levels deep"),
    )
}

fn syntax_error(message: impl Display, place: Place) -> Error {
    Error::new(ErrorKind::Syntax, message).at(place)
}

struct Parser<'a> {
    script: &'a str,
    tokens: Vec<Token>,
    /// For each `(`, the position of its `)`, or of the end if it has none.
    closers: Vec<usize>,
    next: usize,
    depth: usize,
    /// The deepest level of the tree under construction at the current depth.
    deepest: usize,
    names_file: bool,
    /// The positions of the words that are no keywords.
    names_taken: BTreeSet<usize>,
}

impl<'a> Parser<'a> {
    fn new(script: &'a str) -> Result<Self> {
        let tokens = lexer::tokenize(script)?;
        let mut closers = vec![tokens.len() - 1; tokens.len()];
        let mut open = Vec::new();
        for (position, token) in tokens.iter().enumerate() {
            if token.is("(") {
                open.push(position);
            } else if token.is(")")
                && let Some(opener) = open.pop()
            {
                closers[opener] = position;
            }
        }
        Ok(Self {
            script,
            tokens,
            closers,
            next: 0,
            depth: 0,
            deepest: 0,
            names_file: false,
            names_taken: BTreeSet::new(),
        })
    }

    fn token(&self, position: usize) -> &Token {
        &self.tokens[position.min(self.tokens.len() - 1)]
    }

    fn peek(&self, ahead: usize) -> &Token {
        self.token(self.next + ahead)
    }

    fn place(&self) -> Place {
        self.peek(0).place
    }

    /// The script's text from the token at `start` to the last one taken.
    fn text_since(&self, start: usize) -> String {
        let from = self.token(start).bytes.start;
        self.script[from..self.token(self.next - 1).bytes.end.max(from)].to_owned()
    }

    /// Whether the next tokens are these keywords and symbols, which spaces separate.
    fn at(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, word)| self.peek(ahead).is(word))
    }

    fn at_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.at(phrase))
    }

    fn at_statement_end(&self) -> bool {
        self.at_end_after(0)
    }

    fn at_end_after(&self, tokens: usize) -> bool {
        self.peek(tokens).is(";") || self.peek(tokens).kind == TokenKind::End
    }

    fn take(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            self.next += phrase.split(' ').count();
        }
        found
    }

    /// Takes the first of `phrases` that comes next.
    fn take_any(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.take(phrase))
    }

    fn expect(&mut self, phrase: &str) -> Result<()> {
        match phrase.split(' ').find(|word| !self.take(word)) {
            Some(word) if word.starts_with(char::is_alphabetic) => Err(self.expected(word)),
            Some(symbol) => Err(self.expected(format_args!("`{symbol}`"))),
            None => Ok(()),
        }
    }

    fn expect_any(&mut self, phrases: &[&'static str]) -> Result<&'static str> {
        self.take_any(phrases).ok_or_else(|| self.expected(format_args!("one of {}", phrases.join(", "))))
    }

    fn expected(&self, what: impl Display) -> Error {
        let token = self.peek(0);
        let found = match token.kind {
            TokenKind::End => "the end of the script".into(),
            _ => Redaction::of(self.script).token(token.bytes.clone()).chars().take(40).collect::<String>(),
        };
        let error = syntax_error(format_args!("expected {what}, found {found}"), token.place);
        match FOREIGN.iter().find(|(phrase, _)| self.at(phrase)) {
            Some((_, hint)) => error.with_hint(hint),
            None if self.script[token.bytes.clone()].starts_with('"') => {
                error.with_hint("Flink quotes text with ' and names with `")
            }
            None => error,
        }
    }

    /// Refuses the first of `features` that comes next.
    fn refuse(&self, features: &[&str]) -> Result<()> {
        match features.iter().find(|feature| self.at(feature)) {
            Some(feature) => Err(Error::unsupported(feature).at(self.place())),
            None => Ok(()),
        }
    }

    /// Parses what follows `phrase`, if that comes next.
    fn after<T>(&mut self, phrase: &str, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.take(phrase).then(|| parse(self)).transpose()
    }

    /// One or more items between commas.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn parenthesized<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inner = parse(self)?;
        self.expect(")")?;
        Ok(inner)
    }

    /// Any number of items between commas, in parentheses.
    fn tuple<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parenthesized(|parser| if parser.at(")") { Ok(Vec::new()) } else { parser.list(item) })
    }

    /// Parses one level further down. Every cycle of the grammar passes through here.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        self.deepen()?;
        self.depth += 1;
        let inner = parse(self)?;
        self.depth -= 1;
        self.deepest = self.deepest.max(outer);
        Ok(inner)
    }

    /// Notes that what was just parsed has become the operand of a new parent, as in `a + b + c`.
    fn deepen(&mut self) -> Result<()> {
        self.deepest += 1;
        if self.deepest > MAX_NESTING { Err(too_deep().at(self.place())) } else { Ok(()) }
    }

    fn at_name(&self) -> bool {
        match self.peek(0).kind {
            TokenKind::Word(_) => !self.at_any(RESERVED),
            TokenKind::Quoted(_) => true,
            _ => false,
        }
    }

    fn name(&mut self) -> Result<Name> {
        if self.at_any(RESERVED) {
            return Err(self.expected("a name").with_hint("a keyword is a name only in backticks"));
        }
        self.word()
    }

    /// A name where no keyword could be meant.
    fn word(&mut self) -> Result<Name> {
        let Token { kind: TokenKind::Word(text) | TokenKind::Quoted(text), place, .. } = self.peek(0) else {
            return Err(self.expected("a name"));
        };
        let name = Name { text: text.clone(), place: *place };
        self.names_taken.insert(self.next);
        self.next += 1;
        Ok(name)
    }

    /// The `name =>` before an argument.
    fn parameter_name(&mut self) -> Result<Option<Name>> {
        let name = self.peek(1).is("=>").then(|| self.word()).transpose()?;
        self.take("=>");
        Ok(name)
    }

    /// An argument, and the parameter that it names.
    fn argument(&mut self) -> Result<(Option<Name>, ast::Expr)> {
        Ok((self.parameter_name()?, self.expr()?))
    }

    fn names(&mut self) -> Result<Vec<Name>> {
        self.parenthesized(|parser| parser.list(Self::name))
    }

    fn path(&mut self) -> Result<Path> {
        let mut parts = vec![self.name()?];
        while !self.at(". *") && self.take(".") {
            parts.push(self.word()?);
        }
        Ok(Path(parts))
    }

    fn at_string(&self) -> bool {
        matches!(self.peek(0).kind, TokenKind::Text(_))
    }

    fn string(&mut self) -> Result<String> {
        let TokenKind::Text(text) = self.peek(0).kind.clone() else {
            return Err(self.expected("text in single quotes"));
        };
        self.next += 1;
        Ok(text)
    }

    fn unsigned<T: std::str::FromStr>(&mut self) -> Result<T> {
        let number = match &self.peek(0).kind {
            TokenKind::Number(digits) => digits.parse().ok(),
            _ => None,
        };
        let number = number.ok_or_else(|| self.expected("a whole number in range"))?;
        self.next += 1;
        Ok(number)
    }
}

impl Token {
    fn is(&self, word: &str) -> bool {
        matches!(&self.kind, TokenKind::Word(text) | TokenKind::Symbol(text) if text.eq_ignore_ascii_case(word))
    }
}
