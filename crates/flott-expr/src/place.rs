//! Where something was written.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

/// A position in a script. Lines and columns count from one, in characters.
#[derive(Clone, Copy)]
pub struct Place {
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
    /// Tells one parsed text from another. Comparisons leave it out.
    script: u32,
}

impl Place {
    #[doc(hidden)]
    pub fn new(line: u32, column: u32) -> Self {
        Self { line, column, script: 0 }
    }

    #[doc(hidden)]
    pub fn in_script(self, script: u32) -> Self {
        Self { script, ..self }
    }

    /// Whether both are the same position in the same text.
    #[doc(hidden)]
    pub fn is_identical(self, other: Self) -> bool {
        self == other && self.script == other.script
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Place {}

impl PartialOrd for Place {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Place {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.line, self.column).cmp(&(other.line, other.column))
    }
}

impl Hash for Place {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.line, self.column).hash(state);
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Place").field("line", &self.line).field("column", &self.column).finish()
    }
}
