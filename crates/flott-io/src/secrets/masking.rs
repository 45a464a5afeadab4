//! Masks the secrets in options and messages. A value is shown only if its option is known to be harmless.

use super::harmless::is_harmless;

/// What stands for a secret.
pub const MASK: &str = "******";

/// Parts of the keys whose values are secret, without their punctuation.
const SECRET_WORDS: [&str; 14] = [
    "secret",
    "password",
    "passwd",
    "passphrase",
    "token",
    "credential",
    "accesskey",
    "accountkey",
    "apikey",
    "privatekey",
    "keystorekey",
    "keypem",
    "jaasconfig",
    "userinfo",
];

/// Whether a key says that its value is a secret. One that does not may still have a secret.
pub fn is_secret(key: &str) -> bool {
    let key: String =
        key.chars().filter(char::is_ascii_alphanumeric).map(|ch| ch.to_ascii_lowercase()).collect();
    SECRET_WORDS.iter().any(|word| key.contains(word))
        || ["authorization", "masterkey", "encryptionkey", "ssekey"].iter().any(|end| key.ends_with(end))
}

/// A setting's or an option's value as it may be shown: masked, unless the key is known to be harmless or the
/// value only names a variable. An address is shown without its login and its parameters.
pub fn masked(key: &str, value: &str) -> String {
    let variable = value.strip_prefix("${").and_then(|name| name.strip_suffix('}'));
    let is_variable =
        variable.is_some_and(|name| name.chars().all(|ch| ch.is_ascii_alphanumeric() || ch == '_'));
    if value.is_empty() || is_variable {
        return value.to_owned();
    }
    if is_secret(key) || !is_harmless(key) {
        return MASK.to_owned();
    }
    let key = key.to_ascii_lowercase();
    let is_address = ["uri", "url", "endpoint", "servers", "hostname"].iter().any(|end| key.ends_with(end))
        || key == "hosts";
    let is_path = ["path", "warehouse", "location", "dir"].iter().any(|end| key.ends_with(end));
    let shown = match value.split_once("://") {
        Some((scheme, rest)) => format!("{scheme}://{}", bare_address(scheme, rest)),
        None if is_address => bare_address("", value),
        None if is_path && value.contains('?') => bare_address("file", value),
        None => value.to_owned(),
    };
    // Parameters may be set apart in other ways, as in `host=a password=b`.
    if is_address && shown.contains('=') { MASK.to_owned() } else { shown }
}

/// What of a value goes into the digests that tell jobs apart: all but the secrets that are known by their names,
/// which may be renewed. Checkpoints store such digests, so this must not change. It is not fit to show.
pub fn identifying(key: &str, value: &str) -> String {
    if is_secret(key) {
        return MASK.to_owned();
    }
    let parameter = |part: &str| match part.split_once('=') {
        Some((name, rest)) if is_secret(name) => {
            format!(
                "{name}={MASK}{}",
                rest.strip_prefix(rest.trim_end_matches(['&', ';', '?'])).unwrap_or("")
            )
        }
        _ => part.to_owned(),
    };
    let login = |part: &str| match part.split('/').next().and_then(|authority| authority.rfind('@')) {
        Some(at) if part[..at].contains(':') => format!("{MASK}{}", &part[at..]),
        _ => part.to_owned(),
    };
    let mut parts = value.split("://");
    let value = parts.next().map(str::to_owned).into_iter().chain(parts.map(login)).collect::<Vec<_>>();
    value.join("://").split_inclusive(['&', ';', '?']).map(parameter).collect()
}

/// A message without the logins and the parameters of the URLs in it.
pub fn scrubbed(message: &str) -> String {
    if !message.contains(':') {
        return message.to_owned();
    }
    let (mut shown, mut rest) = (String::new(), message);
    while let Some((before, after)) = rest.split_once("://") {
        let lead = before.trim_end_matches(|ch: char| ch.is_ascii_alphanumeric() || "+-.:".contains(ch));
        // In quotes it may have spaces.
        let quote = lead.chars().next_back().filter(|ch| "'\"`".contains(*ch));
        let end = quote.and_then(|quote| after.find(quote)).unwrap_or(0);
        let end = after[end..].find(char::is_whitespace).map_or(after.len(), |more| end + more);
        let address = after[..end].trim_end_matches([',', '.', ':', ';', ')', '\'', '"', '`']);
        shown.extend([&without_logins(before), "://", &bare_address(&before[lead.len()..], address)]);
        rest = &after[address.len()..];
    }
    shown + &without_logins(rest)
}

/// Masks the login of each address that has no scheme, such as `user:password@host`.
fn without_logins(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for word in text.split_inclusive(|ch: char| ch.is_whitespace() || "'\"`([,".contains(ch)) {
        match word.rfind('@').filter(|&at| word[..at].contains(':')) {
            Some(at) => shown.extend([MASK, &word[at..]]),
            None => shown.push_str(word),
        }
    }
    shown
}

/// What follows a URL's scheme, with its login and its parameters masked. A password may hold any character, so
/// the login reaches to the last `@`.
fn bare_address(scheme: &str, address: &str) -> String {
    // In a store's path these characters are plain text, and a job's folder has an `@`.
    let names_container = matches!(scheme, "abfs" | "abfss" | "wasb" | "wasbs");
    let is_path = names_container || matches!(scheme, "file" | "gs" | "hdfs" | "s3" | "s3a" | "s3p");
    let host = address.split('/').next().unwrap_or_default();
    let has_login = match scheme {
        "hdfs" => host.contains('@'),
        _ => host.contains(':') || host.contains('@') && !names_container,
    };
    let login = address.rfind('@').filter(|_| !is_path || has_login);
    let parameters = match is_path {
        true => address.find('?').filter(|&at| address[at..].contains('=')),
        false => address.find(['?', ';', '#']),
    };
    match (login, parameters) {
        (Some(login), Some(parameters)) if parameters < login => MASK.to_owned(),
        _ => {
            let place = &address[login.unwrap_or(0)..parameters.map_or(address.len(), |at| at + 1)];
            [login.map_or("", |_| MASK), place, parameters.map_or("", |_| MASK)].concat()
        }
    }
}
