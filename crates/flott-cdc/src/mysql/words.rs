//! Reads as much of a logged statement as says what it does to tables and their columns.
//!
//! The server has run it, so it is valid, and whatever does not matter here is passed over. No parser of whole
//! statements knows all that MySQL and MariaDB allow.

use sqlparser::dialect::MySqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::catalog::charset_of;
use crate::table::{SourceColumn, TableName};

/// Other names of types, and the catalog's.
const SYNONYMS: [(&str, &str); 21] = [
    ("bool", "tinyint"),
    ("boolean", "tinyint"),
    ("int1", "tinyint"),
    ("int2", "smallint"),
    ("int3", "mediumint"),
    ("middleint", "mediumint"),
    ("int4", "int"),
    ("integer", "int"),
    ("int8", "bigint"),
    ("serial", "bigint"),
    ("dec", "decimal"),
    ("numeric", "decimal"),
    ("fixed", "decimal"),
    ("float4", "float"),
    ("float8", "double"),
    ("real", "double"),
    ("character", "char"),
    ("nchar", "char"),
    ("nvarchar", "varchar"),
    ("varcharacter", "varchar"),
    ("long", "mediumtext"),
];

#[derive(Clone, Debug, PartialEq)]
enum Word {
    /// A keyword, a number or a name.
    Bare(String),
    Quoted(String),
    Text(String),
    Sign(char),
    /// What stands in parentheses.
    Group(Words),
}

/// The rest of a statement, last word first.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Words(Vec<Word>);

pub(super) struct ColumnDefinition {
    pub column: SourceColumn,
    pub is_primary: bool,
    pub place: Option<Place>,
}

pub(super) enum Place {
    First,
    After(String),
}

impl Words {
    pub(super) fn of(sql: &str) -> Option<Self> {
        // MariaDB runs these comments as MySQL runs its own.
        let sql = &sql.replace("/*M!", "/*!");
        const MOST_DEPTH: usize = 64;
        let (mut open, mut too_deep) = (vec![Vec::new()], 0);
        for token in Tokenizer::new(&MySqlDialect {}, sql).tokenize().ok()? {
            let word = match token {
                Token::LParen if open.len() == MOST_DEPTH => {
                    too_deep += 1;
                    continue;
                }
                Token::RParen if too_deep > 0 => {
                    too_deep -= 1;
                    continue;
                }
                Token::LParen => {
                    open.push(Vec::new());
                    continue;
                }
                Token::RParen => Word::Group(Self(open.pop()?.into_iter().rev().collect())),
                Token::Whitespace(_) | Token::SemiColon => continue,
                Token::Word(word) if word.quote_style.is_some() => Word::Quoted(word.value),
                Token::SingleQuotedString(text)
                | Token::DoubleQuotedString(text)
                | Token::NationalStringLiteral(text) => Word::Text(text),
                Token::Comma => Word::Sign(','),
                Token::Period => Word::Sign('.'),
                Token::Eq => Word::Sign('='),
                other => Word::Bare(other.to_string()),
            };
            open.last_mut()?.push(word);
        }
        Some(Self(open.into_iter().next()?.into_iter().rev().collect()))
    }

    /// Takes these keywords if they come next.
    pub(super) fn take(&mut self, keywords: &str) -> bool {
        let count = keywords.split(' ').count();
        let mut next = self.0.iter().rev();
        let matches = keywords.split(' ').all(
            |keyword| matches!(next.next(), Some(Word::Bare(word)) if word.eq_ignore_ascii_case(keyword)),
        );
        self.0.truncate(self.0.len() - if matches { count } else { 0 });
        matches
    }

    /// Takes the first of these that comes next.
    pub(super) fn take_any(&mut self, choices: &[&str]) -> bool {
        choices.iter().any(|keywords| self.take(keywords))
    }

    /// Takes all up to some keywords and with them, or else nothing.
    pub(super) fn skip_past(&mut self, keywords: &str) -> bool {
        let mut rest = self.clone();
        while !rest.take(keywords) {
            if rest.0.pop().is_none() {
                return false;
            }
        }
        *self = rest;
        true
    }

    /// Drops some keywords, if they come, and all after them.
    pub(super) fn cut_at(&mut self, keywords: &str) {
        let mut rest = self.clone();
        if rest.skip_past(keywords) {
            self.0.drain(..rest.0.len() + keywords.split(' ').count());
        }
    }

    pub(super) fn name(&mut self) -> Option<String> {
        self.0.pop_if(|word| *word == Word::Sign('='));
        match self.0.pop_if(|word| !matches!(word, Word::Sign(_) | Word::Group(_)))? {
            Word::Bare(name) | Word::Quoted(name) | Word::Text(name) => Some(name),
            _ => None,
        }
    }

    pub(super) fn table(&mut self, database: &str) -> Option<TableName> {
        let first = self.name()?;
        Some(match self.0.pop_if(|word| *word == Word::Sign('.')) {
            Some(_) => TableName { schema: first, name: self.name()? },
            None => TableName { schema: database.to_owned(), name: first },
        })
    }

    /// All that could be tables' names, before one of some keywords.
    pub(super) fn tables_before(mut self, database: &str, keywords: &[&str]) -> Vec<TableName> {
        let mut tables = Vec::new();
        while !self.0.is_empty() && !self.take_any(keywords) {
            if let Some(group) = self.group() {
                tables.extend(group.tables_before(database, keywords));
            } else if let Some(table) = self.table(database) {
                tables.push(table);
            } else {
                self.0.pop();
            }
        }
        tables
    }

    pub(super) fn group(&mut self) -> Option<Self> {
        match self.0.pop_if(|word| matches!(word, Word::Group(_)))? {
            Word::Group(group) => Some(group),
            _ => None,
        }
    }

    /// The first group in the rest.
    pub(super) fn find_group(mut self) -> Option<Self> {
        self.0.retain(|word| matches!(word, Word::Group(_)));
        self.group()
    }

    /// The parts between commas.
    pub(super) fn list(self) -> Vec<Self> {
        self.0.rsplit(|word| *word == Word::Sign(',')).map(|part| Self(part.to_vec())).collect()
    }

    /// The character set that the rest names, by itself or by a collation.
    pub(super) fn charset(&self) -> Option<String> {
        ["CHARACTER SET", "CHAR SET", "CHARSET", "COLLATE"].iter().find_map(|keywords| {
            let mut rest = self.clone();
            rest.skip_past(keywords).then(|| rest.name()).flatten().map(|name| charset_of(&name))
        })
    }

    pub(super) fn has(&self, keywords: &str) -> bool {
        self.clone().skip_past(keywords)
    }

    /// Reads a type and all that follows it. `charset` is the table's.
    pub(super) fn column(&mut self, name: String, charset: &str) -> Option<ColumnDefinition> {
        let is_national = self.take("NATIONAL");
        let spelled = self.name()?.to_lowercase();
        let mut native =
            SYNONYMS.iter().find(|(other, _)| *other == spelled).map_or(&*spelled, |(_, own)| own);
        if spelled == "long" && self.take("VARBINARY") {
            native = "mediumblob";
        } else if native == "char" && self.take_any(&["VARYING", "VARCHAR"]) {
            native = "varchar";
        }
        self.take("PRECISION");
        let arguments = self.group().map(Self::list).unwrap_or_default();
        let arguments: Vec<_> =
            arguments.into_iter().filter_map(|argument| argument.0.into_iter().next()).collect();
        let number = |at: usize| {
            if let Some(Word::Bare(number)) = arguments.get(at) { number.parse::<u32>().ok() } else { None }
        };
        let label = |word: &Word| {
            if let Word::Text(label) = word { Some(label.trim_end_matches(' ').to_owned()) } else { None }
        };
        let is_text = matches!(native, "char" | "varchar" | "enum" | "set") || native.ends_with("text");
        let implied = [("ASCII", "latin1"), ("UNICODE", "ucs2"), ("BYTE", "binary")]
            .into_iter()
            .find(|(word, _)| self.take(word));
        let implied = implied
            .map(|(_, charset)| charset)
            .or((is_national || spelled.starts_with("nchar") || spelled == "nvarchar").then_some("utf8mb3"));
        let charset = self.charset().unwrap_or_else(|| implied.unwrap_or(charset).to_owned());
        let native = match native {
            "float" if arguments.len() == 1 && number(0) > Some(24) => "double".to_owned(),
            "char" | "varchar" if charset == "binary" => native.replace("char", "binary"),
            _ if charset == "binary" => native.replace("text", "blob"),
            _ => native.to_owned(),
        };
        let is_primary = self.has("PRIMARY KEY") || self.has("KEY") && !self.has("UNIQUE KEY");
        let column = SourceColumn {
            size: if matches!(&*native, "bit" | "binary") { number(0).unwrap_or(1).min(255) } else { 0 },
            digits: match &*native {
                "decimal" => Some(number(1).unwrap_or(0) as u8),
                "time" | "datetime" | "timestamp" => Some(number(0).unwrap_or(0) as u8),
                _ => None,
            },
            is_unsigned: spelled == "serial" || self.has("UNSIGNED") || self.has("ZEROFILL"),
            nullable: !(is_primary || spelled == "serial" || self.has("NOT NULL")),
            charset: if is_text { charset } else { String::new() },
            labels: if matches!(&*native, "enum" | "set") {
                arguments.iter().map(label).collect::<Option<_>>()?
            } else {
                Vec::new()
            },
            name,
            native,
            is_array: false,
        };
        let place = match &*self.0 {
            [Word::Bare(name) | Word::Quoted(name) | Word::Text(name), Word::Bare(after), ..]
                if after.eq_ignore_ascii_case("AFTER") =>
            {
                Some(Place::After(name.clone()))
            }
            [Word::Bare(first), ..] if first.eq_ignore_ascii_case("FIRST") => Some(Place::First),
            _ => None,
        };
        Some(ColumnDefinition { column, is_primary, place })
    }
}
