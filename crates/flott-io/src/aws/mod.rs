//! Who a request to AWS is made by, and its signature.

mod identity;
mod signature;
mod transport;

pub use self::identity::{AssumedRole, AwsIdentity, AwsKeys, KeySource, usual_region};
pub use self::signature::Signer;
