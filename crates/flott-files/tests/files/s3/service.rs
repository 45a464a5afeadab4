//! These need the server that `cargo xtask services` starts.

use crate::sink::Target;
use crate::stores::{check_refused, store_tests, target, variable};

fn with_secret(secret: &str) -> Target {
    let (endpoint, id) = (variable("S3_ENDPOINT"), variable("AWS_ACCESS_KEY_ID"));
    target("s3://flott", &[("s3.endpoint", &endpoint), ("s3.access-key", &id), ("s3.secret-key", secret)])
}

store_tests!(
    with_secret(&variable("AWS_SECRET_ACCESS_KEY")),
    ignore = "needs S3: run it under `cargo xtask services`"
);

#[test]
#[ignore = "needs S3: run it under `cargo xtask services`"]
fn wrong_key_is_an_error_that_does_not_show_the_key() {
    check_refused(&with_secret("hunter2"), &["403"]);
}
