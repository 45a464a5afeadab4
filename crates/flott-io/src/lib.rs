//! What all of flott shares to speak to a service.
//!
//! This crate is internal to flott, and its interface may change in any release.
//!
//! flott's own threads block. A connector hands a future to the one tokio runtime in `reactor` and waits for it,
//! takes its client from `http`, repeats what fails by a [`RetryPolicy`], and holds keys as a [`Secret`]. Servers
//! share the accept loop in `server`.
//!
//! ```
//! use std::time::Duration;
//!
//! let policy = flott_io::RetryPolicy::fixed(Duration::from_millis(1)).times(5);
//! let mut replies = [Err(503), Err(503), Err(404), Ok("found")].into_iter();
//! assert_eq!(policy.run(|| replies.next().unwrap(), |status| *status >= 500), Err(404));
//! ```

pub mod access;
#[cfg(feature = "aws")]
pub mod aws;
#[cfg(feature = "reactor")]
mod call;
#[cfg(feature = "hadoop")]
pub mod hadoop;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "reactor")]
pub mod reactor;
mod retry;
mod secrets;
#[cfg(feature = "reactor")]
pub mod server;
#[cfg(feature = "tls")]
pub mod tls;

#[cfg(feature = "reactor")]
pub use call::Call;
pub use retry::RetryPolicy;
pub use secrets::Secret;
pub use secrets::masking::{MASK, identifying, is_secret, masked, scrubbed};
pub use secrets::variable::variable;
