//! `${NAME}` in the value of an option or a setting, which stands for a variable of the environment.

use crate::{Error, Result};

/// The value that a connector or a catalog is given for an option. `$${NAME}` gives the text `${NAME}`.
///
/// The catalog keeps the value as it was written, so that no plan or `SHOW` has the variable's.
pub fn expanded(key: &str, written: &str) -> Result<String> {
    let (mut value, mut rest) = (String::new(), written);
    while let Some((before, after)) = rest.split_once("${") {
        let Some((name, after)) = after.split_once('}').filter(|(name, _)| is_variable(name)) else {
            value.extend([before, "${"]);
            rest = after;
            continue;
        };
        match before.strip_suffix('$') {
            Some(before) => value.extend([before, "${", name, "}"]),
            None => value.extend([before, &variable(key, name)?]),
        }
        rest = after;
    }
    Ok(value + rest)
}

/// The value that `SET` gives a setting.
pub fn expanded_setting(key: &str, written: &str) -> Result<String> {
    if is_for_a_shell(key) { Ok(written.to_owned()) } else { expanded(key, written) }
}

/// What `SET` must be given for a setting to have this very value.
pub fn escaped_setting(key: &str, value: &str) -> String {
    let mut written = value.to_owned();
    for (start, _) in value.rmatch_indices("${").filter(|_| !is_for_a_shell(key)) {
        if value[start + 2..].split_once('}').is_some_and(|(name, _)| is_variable(name)) {
            written.insert(start, '$');
        }
    }
    written
}

/// Those for the shell that starts one of Flink's processes, which has variables of its own.
fn is_for_a_shell(key: &str) -> bool {
    ["containerized.", "env.", "kubernetes.", "yarn."].iter().any(|start| key.starts_with(start))
}

/// Other text in braces, such as Kafka's `${file:/path:key}`, is not ours.
fn is_variable(name: &str) -> bool {
    name.starts_with(|ch: char| !ch.is_ascii_digit())
        && name.chars().all(|ch| ch.is_ascii_alphanumeric() || ch == '_')
}

fn variable(key: &str, name: &str) -> Result<String> {
    let value = flott_runtime::access::check_variable(name).and_then(|()| flott_runtime::variable(name));
    value.map_err(|why| Error::invalid(format_args!("'{key}' reads ${{{name}}}, but {why}")))?.ok_or_else(
        || {
            Error::invalid(format_args!("'{key}' reads the environment variable {name}, which is not set"))
                .with_hint(format_args!("for the text itself, write $${{{name}}}"))
        },
    )
}
