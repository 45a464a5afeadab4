//! Access to S3 that another service grants.

use flott_io::aws::AwsKeys;
use reqwest::header::HeaderMap;
use reqwest::{Method, Url};

use crate::Location;

/// A request to S3 before it is signed.
pub struct SignableRequest {
    /// The bucket's region.
    pub region: String,
    /// Its method.
    pub method: Method,
    /// Its address.
    pub url: Url,
    /// Its headers.
    pub headers: HeaderMap,
}

/// A service that grants access, such as an Iceberg catalog. Calls may block.
///
/// After an error of the kind `Io`, the request is tried again.
pub trait S3Delegation: Send + Sync {
    /// Has the request signed, if that is how access is granted, and says whether it did.
    fn sign(&self, request: &mut SignableRequest) -> flott_runtime::Result<bool>;

    /// The keys that are valid now for `location`, or `None` for those of the options. S3 has just `rejected` some.
    fn keys(&self, location: &Location, rejected: Option<&AwsKeys>)
    -> flott_runtime::Result<Option<AwsKeys>>;
}
