//! What went wrong with a statement, and where in the script.

use std::fmt;

use crate::place::Place;

/// The result of anything that parses, plans or runs SQL.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not Flink SQL.
    Syntax,
    /// The statement parses, and Flink would refuse it too.
    Invalid,
    /// The statement uses something that flott does not have.
    Unsupported,
    /// The job failed on its data or its surroundings.
    Failed,
    /// A bug in flott.
    Internal,
}

/// A statement that was refused or that failed.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    place: Option<Place>,
    hint: Option<String>,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: flott_runtime::scrubbed(&message.to_string()), place: None, hint: None }
    }

    /// A statement that breaks one of Flink's rules.
    #[doc(hidden)]
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// A feature that flott lacks. The message is "`feature` is not supported".
    #[doc(hidden)]
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, format_args!("{feature} is not supported"))
    }

    /// A job that failed while it ran.
    #[doc(hidden)]
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// A broken invariant, which no statement should be able to cause.
    #[doc(hidden)]
    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, format_args!("internal error: {message}"))
    }

    /// Says where the fault is, unless a more exact place is already known.
    #[doc(hidden)]
    pub fn at(mut self, place: impl Into<Option<Place>>) -> Self {
        self.place = self.place.or(place.into());
        self
    }

    /// Says what to try.
    #[doc(hidden)]
    pub fn with_hint(mut self, hint: impl fmt::Display) -> Self {
        self.hint = Some(flott_runtime::scrubbed(&hint.to_string()));
        self
    }

    /// Suggests the one of `known` that `name` is probably a misspelling of, if there is one.
    #[doc(hidden)]
    pub fn suggest<S: AsRef<str>>(self, name: &str, known: impl IntoIterator<Item = S>) -> Self {
        let name = name.to_lowercase();
        let distance = |candidate: &S| strsim::osa_distance(&name, &candidate.as_ref().to_lowercase());
        let length = name.chars().count();
        let tolerance = length.div_ceil(3).min(3).min(length.saturating_sub(1));
        match known.into_iter().min_by_key(distance).filter(|nearest| distance(nearest) <= tolerance) {
            Some(nearest) => self.with_hint(format_args!("did you mean `{}`?", nearest.as_ref())),
            None => self,
        }
    }

    /// Whose fault this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What is wrong, without the place and the hint.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Where in the script the fault is.
    pub fn place(&self) -> Option<Place> {
        self.place
    }

    /// What to try.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Place { line, column, .. }) = self.place {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, " ({hint})"))
    }
}

impl std::error::Error for Error {}

impl From<flott_runtime::Error> for Error {
    fn from(error: flott_runtime::Error) -> Self {
        let kind = match error.kind() {
            flott_runtime::ErrorKind::Invalid => ErrorKind::Invalid,
            flott_runtime::ErrorKind::Unsupported => ErrorKind::Unsupported,
            flott_runtime::ErrorKind::Internal => ErrorKind::Internal,
            _ => ErrorKind::Failed,
        };
        Self::new(kind, error)
    }
}
