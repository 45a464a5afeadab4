//! What a client needs of JSON Web Tokens. Checking them is the broker's work.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use flott_runtime::{Error, Result};
use serde_json::{Map, Value};

use super::bearer::BearerToken;
use super::lease::Lease;

/// For a token that does not say.
const USUAL_LIFETIME: Duration = Duration::from_secs(300);
const LONGEST_LIFETIME: Duration = Duration::from_hours(24 * 365);

/// A token lasts until its claim `exp`, or for `lifetime` if that is shorter. It need not be a JWT.
pub(super) fn lease(text: &str, lifetime: Option<Duration>) -> Result<Lease<BearerToken>> {
    let payload = text
        .split('.')
        .nth(1)
        .and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok());
    let claims: Value = payload.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
    let now = SystemTime::now();
    let left = claims["exp"].as_f64().map(|expiry| expiry - epoch_seconds(now));
    if let Some(left) = left.filter(|left| *left <= 0.0) {
        return Err(Error::invalid(format_args!(
            "the token expired {:.0} s ago, by this machine's clock",
            -left
        )));
    }
    let left = left.map(|left| Duration::try_from_secs_f64(left).unwrap_or(LONGEST_LIFETIME));
    let left = left.into_iter().chain(lifetime).min().unwrap_or(USUAL_LIFETIME).min(LONGEST_LIFETIME);
    Ok(Lease::until(BearerToken::new(text, claims["sub"].as_str().unwrap_or("unknown"))?, now + left))
}

/// A token without a signature, as Kafka's default handler makes them for trials.
pub(super) fn unsecured(mut claims: Map<String, Value>, lifetime_seconds: u32) -> String {
    let now = epoch_seconds(SystemTime::now());
    claims.extend([
        ("iat".to_owned(), now.into()),
        ("exp".to_owned(), (now + f64::from(lifetime_seconds)).into()),
    ]);
    let [header, payload] = [r#"{"alg":"none"}"#, &Value::Object(claims).to_string()]
        .map(|json| BASE64_URL_SAFE_NO_PAD.encode(json));
    format!("{header}.{payload}.")
}

fn epoch_seconds(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}
