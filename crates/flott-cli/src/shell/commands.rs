//! The statements that the shell answers itself.

use flott_sql::script::tokens;

pub(super) const HELP: &str = "\
A statement ends with ; and may take several lines. Tab completes names, and Ctrl-R searches the history.
Ctrl-C cancels a query or clears the line. Ctrl-D leaves.

  SELECT …                     a stream shows as a live table
  INSERT INTO …                one that never ends goes on in the background
  CREATE, ALTER, DROP, USE     tables, views, databases and catalogs
  SHOW TABLES, DESCRIBE t      also VIEWS, FUNCTIONS, DATABASES, CATALOGS and CREATE TABLE t
  EXPLAIN [ANALYZE] …          how a statement would run, or how it ran
  SET 'key' = 'value', RESET   SET alone lists the settings
  SHOW JOBS                    the INSERTs that were left running
  STOP JOB 'id'                with a last checkpoint; also WITH SAVEPOINT and WITH DRAIN
  HELP, CLEAR, QUIT

To see each change in place of the live table: SET 'sql-client.execution.result-mode' = 'changelog';
";

/// These need no semicolon.
pub(super) enum Command {
    Quit,
    Help,
    Clear,
}

impl Command {
    pub(super) fn parse(statement: &str) -> Option<Self> {
        let tokens = tokens(statement);
        let words: Vec<_> =
            tokens.iter().filter(|token| !token.is(";")).map(|token| token.text.to_uppercase()).collect();
        match words.join(" ").as_str() {
            "QUIT" | "EXIT" | "\\ Q" => Some(Self::Quit),
            "HELP" | "?" => Some(Self::Help),
            "CLEAR" => Some(Self::Clear),
            _ => None,
        }
    }
}
