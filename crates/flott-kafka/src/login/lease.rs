//! A token or a ticket that is fetched anew before it expires.

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use flott_runtime::{Error, Result, log};

use crate::lock;

/// After a failure, however many clients ask.
pub(super) const RETRY_PAUSE: Duration = Duration::from_secs(2);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);
/// An issuer may repeat its old token until that has all but expired.
const SHORTEST_USE: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(super) struct Lease<T> {
    pub value: T,
    pub expires_at: SystemTime,
    pub renew_at: SystemTime,
}

impl<T> Lease<T> {
    /// As in Java, it is renewed after four fifths of its time. That is before librdkafka logs in again, at nine tenths.
    pub(super) fn until(value: T, expires_at: SystemTime) -> Self {
        let now = SystemTime::now();
        let left = expires_at.duration_since(now).unwrap_or_default();
        Self { value, expires_at, renew_at: now + (left / 5 * 4).max(SHORTEST_USE) }
    }

    /// For what is cheap to get, and may be replaced at any time.
    pub(super) fn renewed_within(self, period: Duration) -> Self {
        Self { renew_at: self.renew_at.min(SystemTime::now() + period), ..self }
    }
}

/// The newest lease. While renewals fail, it is given out for as long as it holds.
pub(super) struct LeaseCache<T>(Mutex<Cached<T>>);

struct Cached<T> {
    lease: Option<Lease<T>>,
    failure: Option<(Instant, Error)>,
    warned: Option<Instant>,
}

impl<T: Clone> LeaseCache<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Cached { lease: None, failure: None, warned: None }))
    }

    /// One caller fetches, and the others wait for it.
    pub(super) fn get(&self, fetch: impl FnOnce() -> Result<Lease<T>>) -> Result<Lease<T>> {
        let Cached { lease, failure, warned } = &mut *lock(&self.0);
        if let Some(lease) =
            lease.as_ref().filter(|lease| SystemTime::now() < lease.renew_at.min(lease.expires_at))
        {
            return Ok(lease.clone());
        }
        let error = match failure.as_ref().filter(|(at, _)| at.elapsed() < RETRY_PAUSE) {
            Some((_, error)) => error.clone(),
            None => match fetch() {
                Ok(new) => return Ok(lease.insert(new).clone()),
                Err(error) => failure.insert((Instant::now(), error)).1.clone(),
            },
        };
        let Some(old) = lease else { return Err(error) };
        if warned.is_none_or(|then| then.elapsed() > WARNING_INTERVAL) {
            *warned = Some(Instant::now());
            log::warn(format_args!("cannot renew a login to Kafka: {error}; still trying"));
        }
        old.renew_at = SystemTime::now() + RETRY_PAUSE;
        if SystemTime::now() < old.expires_at { Ok(old.clone()) } else { Err(error) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_outlasts_a_failed_renewal_but_not_its_expiry() {
        let (hour, down) = (Duration::from_secs(3600), || Err(Error::invalid("down")));
        let holding = |expires_at| {
            let cache = LeaseCache::new();
            cache.get(|| Ok(Lease::until("old", expires_at).renewed_within(Duration::ZERO))).unwrap();
            cache
        };
        assert_eq!(holding(SystemTime::now() + hour).get(down).unwrap().value, "old");
        assert_eq!(holding(SystemTime::now() - hour).get(down).err().unwrap().message(), "down");

        let cache = holding(SystemTime::now() + hour);
        assert_eq!(cache.get(|| Ok(Lease::until("new", SystemTime::now() + hour))).unwrap().value, "new");
        assert_eq!(cache.get(|| panic!("it is not due")).unwrap().value, "new");
    }
}
