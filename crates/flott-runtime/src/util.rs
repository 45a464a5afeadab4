//! Helpers that belong to no one part.

use std::collections::VecDeque;

/// Locks a mutex whose contents stay sound if a holder panics.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Adds to a list of recent things, and forgets the oldest beyond `most`.
pub(crate) fn remember<T>(recent: &mut VecDeque<T>, most: usize, item: T) {
    if recent.len() >= most {
        recent.pop_front();
    }
    recent.push_back(item);
}

/// Compares the names of machines without their domains, as Flink does.
pub fn same_host(a: &str, b: &str) -> bool {
    let short = |host: &str| match host.parse::<std::net::IpAddr>() {
        Ok(_) => host.to_owned(),
        Err(_) => host.split('.').next().unwrap_or(host).to_lowercase(),
    };
    short(a) == short(b)
}
