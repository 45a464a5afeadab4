//! Cuts a script into the statements that a gateway takes one at a time.

use flott_plan::script::{statements, tokens};
use flott_sql::Place;

/// Each statement, and where it starts. The last needs no semicolon, and need not be whole.
pub fn split_script(script: &str) -> Vec<(&str, Place)> {
    let script = script.trim_start_matches('\u{feff}');
    let closed = format!("{script}\n;");
    let ranges: Vec<_> = match statements(&closed) {
        Some(found) => {
            let start = |statement: &str| statement.as_ptr().addr() - closed.as_ptr().addr();
            found
                .iter()
                .map(|statement| start(statement)..script.len().min(start(statement) + statement.len()))
                .collect()
        }
        // Its error is for the gateway to name.
        None => tokens(script).first().map(|first| first.start..script.len()).into_iter().collect(),
    };
    let (mut place, mut counted) = (Place::new(1, 1), 0);
    let placed = ranges.into_iter().map(|range| {
        for character in script[std::mem::replace(&mut counted, range.start)..range.start].chars() {
            place = if character == '\n' {
                Place::new(place.line + 1, 1)
            } else {
                Place::new(place.line, place.column + 1)
            };
        }
        (&script[range], place)
    });
    placed.collect()
}
