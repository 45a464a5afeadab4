//! Keeps secrets out of what is shown.

mod harmless;
pub(crate) mod masking;
pub(crate) mod variable;

use std::fmt;

/// A password, a key or a token. It has no `Display`, cannot be serialised, and `Debug` shows a mask.
///
/// ```
/// let password = flott_io::Secret::<String>::from("hush");
/// assert_eq!(format!("{password:?}"), "******");
/// ```
///
/// ```compile_fail,E0277
/// println!("{}", flott_io::Secret::<String>::from("hush"));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Secret<T = String>(T);

impl<T> Secret<T> {
    /// The value, for the request or the signature that needs it.
    pub fn expose(&self) -> &T {
        &self.0
    }
}

impl<T> From<T> for Secret<T> {
    fn from(value: T) -> Self {
        Self(value)
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl<T> fmt::Debug for Secret<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(masking::MASK)
    }
}
