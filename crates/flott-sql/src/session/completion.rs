//! What may stand at a place in a statement that is being typed.

use itertools::Itertools;

use super::Session;
use crate::script::{Kind, Piece, is_word_part, pieces, quoted, tokens};

const KEYWORDS: &str = "ADD ALL ALTER AND ARRAY AS ASC BEGIN BETWEEN BIGINT BITMAP BOOLEAN BY BYTES CALL CASE \
    CAST CATALOG CATALOGS CHAR COLUMNS COMMENT COPY CREATE CROSS CUMULATE CURRENT DATABASE DATABASES DATE DAY \
    DECIMAL DEFINE DELETE DESC DESCRIBE DESCRIPTOR DISTINCT DOUBLE DROP ELSE END ENFORCED EXCEPT EXECUTE \
    EXISTS EXPLAIN FALSE FILTER FLOAT FOR FROM FULL FUNCTION FUNCTIONS GROUP HAVING HOP HOUR IF IN INNER \
    INSERT INT INTERSECT INTERVAL INTO IS JAR JOBS JOIN KEY LANGUAGE LATERAL LEFT LIKE LIMIT MAP \
    MATCH_RECOGNIZE MEASURES METADATA MINUTE NOT NULL OF OFFSET ON OR ORDER OUTER OVER OVERWRITE PARTITION \
    PARTITIONED PARTITIONS PATTERN PRECEDING PRIMARY RANGE RESET RIGHT ROW ROWS SECOND SELECT SESSION SET SHOW \
    SMALLINT STATEMENT STRING SUMMARIZE SYSTEM_TIME TABLE TABLES TEMPORARY THEN TIME TIMESTAMP TIMESTAMP_LTZ \
    TINYINT TRUE TRUNCATE TUMBLE UNBOUNDED UNION UNNEST UPDATE USE USING VALUES VARCHAR VARIANT VIEW VIEWS \
    VIRTUAL WATERMARK WHEN WHERE WITH";

/// After these a table's name is due.
const BEFORE_TABLE: [&str; 8] = ["FROM", "JOIN", "INTO", "OVERWRITE", "TABLE", "VIEW", "DESCRIBE", "DESC"];

/// If a statement names no table yet, the columns of this many are offered.
const TABLES_SEARCHED: usize = 30;

impl Session {
    /// The names and keywords that could complete the word at the byte `cursor`.
    #[doc(hidden)]
    pub fn complete(&self, sql: &str, cursor: usize) -> Vec<String> {
        let Some(start) = word_start(sql, cursor) else { return Vec::new() };
        let (typed, before) = (&sql[start..cursor], tokens(&sql[..start]).pop());
        let (in_backticks, prefix) = (typed.starts_with('`'), typed.trim_start_matches('`').to_lowercase());
        let (tables, keywords) = (self.names("SHOW TABLES"), || KEYWORDS.split(' ').map(str::to_owned));
        let (names, words) = match before {
            None => (Vec::new(), keywords().collect()),
            Some(before) if BEFORE_TABLE.iter().any(|word| before.is(word)) => (tables, Vec::new()),
            Some(before) if before.is(".") => (self.columns(&tables, sql), Vec::new()),
            Some(_) => {
                let names = [self.columns(&tables, sql), tables].concat();
                (names, keywords().chain(self.names("SHOW FUNCTIONS")).collect())
            }
        };
        let fits = |name: &String| name.to_lowercase().starts_with(&prefix);
        let names = names.into_iter().filter(fits).map(|name| {
            let is_plain =
                name.chars().all(is_word_part) && !name.starts_with(char::is_numeric) && !is_keyword(&name);
            if is_plain && !in_backticks { name } else { quoted(&name) }
        });
        let lower = typed.starts_with(char::is_lowercase);
        let words = words.into_iter().filter(|word| !in_backticks && fits(word));
        let words =
            words.map(|word| if lower && word == word.to_uppercase() { word.to_lowercase() } else { word });
        names.chain(words).unique().collect()
    }

    /// The first column of a statement's result, or nothing if it fails.
    fn names(&self, statement: &str) -> Vec<String> {
        let rows = self.clone().query(statement).map(|rows| rows.text()).unwrap_or_default();
        rows.into_iter().filter_map(|row| row.into_iter().next()).collect()
    }

    fn columns(&self, tables: &[String], sql: &str) -> Vec<String> {
        let words: Vec<_> = tokens(sql).iter().map(Piece::value).collect();
        let named: Vec<_> = tables.iter().filter(|table| words.contains(table)).collect();
        let tables = if named.is_empty() { tables.iter().take(TABLES_SEARCHED).collect() } else { named };
        tables.iter().flat_map(|table| self.names(&format!("DESCRIBE {}", quoted(table)))).collect()
    }
}

/// Whether an editor should show a word as one of SQL's.
pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word))
}

/// Where the word that ends at the byte `cursor` starts. `None` within a string or a comment.
pub fn word_start(sql: &str, cursor: usize) -> Option<usize> {
    match pieces(&sql[..cursor]).last() {
        Some(piece) if piece.kind == Kind::Word || (piece.kind == Kind::Quoted && piece.open) => {
            Some(piece.start)
        }
        Some(piece) if piece.open || piece.kind == Kind::Comment => None,
        _ => Some(cursor),
    }
}
