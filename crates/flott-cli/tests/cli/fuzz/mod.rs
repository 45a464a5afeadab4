//! Mutated scripts, files and checkpoints get a result or a message: no panic, no hang, and 2 GB at most.
//!
//! Each mutant follows from its number. `FLOTT_FUZZ=1000..9000` tries others than the usual few.

mod checkpoints;
#[path = "../../../../../tests/mutation.rs"]
mod mutation;

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};

pub(crate) use self::mutation::{check_seeds, mutated};
use crate::conformance::{Case, Verdict, case_names, check_each};
use crate::support::{Folder, Outcome, Running};

#[test]
fn a_mutated_script_runs_or_is_refused() {
    let mut cases: Vec<_> = case_names().iter().map(|name| Case::named(name)).collect();
    // Without its bound, a generator would run for ever.
    cases.retain(|case| !case.script.contains("'datagen'"));
    let scripts: Vec<_> = cases.iter().map(|case| tokens(&case.script)).collect();
    for_each_mutant(|random, folder| {
        let mut script = random.choice(&scripts).unwrap().clone();
        let donor = random.choice(&scripts).unwrap();
        for _ in 0..random.usize(1..3) {
            mutate_script(&mut script, donor, random);
        }
        folder.write("job.sql", script.join(" "));
        let verdict = ends_in_order(folder, &["run", "-p", "2", "job.sql"]);
        verdict.map(drop).map_err(|fault| format!("{fault}\n{}", script.join(" ")))
    });
}

#[test]
fn a_mutated_file_is_read_or_refused() {
    let input = Regex::new(r"'(data/[^']+\.\w+)'").unwrap();
    let mut cases: Vec<_> = case_names().iter().map(|name| Case::named(name)).collect();
    cases.retain(|case| input.is_match(&case.script) && case.directive("error").is_none());
    for_each_mutant(|random, folder| {
        let case = random.choice(&cases).unwrap();
        let name = &input.captures(&case.script).unwrap()[1];
        let Ok(whole) = fs::read(folder.path(name)) else { return Ok(()) };
        let mutant = mutated(&whole, random);
        folder.write(name, &mutant);
        let delimiter = random.choice(["\n", ",", "\"}", "00"]).unwrap();
        let commands: [&[&str]; 3] = [
            &["run", "-p", "2", case.path.to_str().unwrap()],
            &["sql", "-e", &format!("SELECT * FROM '{name}'")],
            &["splits", "-p", "7", "--records", "--delimiter", delimiter, name],
        ];
        let verdict = commands.iter().try_for_each(|command| ends_in_order(folder, command).map(drop));
        folder.write(name, whole);
        verdict.map_err(|fault| format!("{fault}\n{name}: {}", mutant.escape_ascii()))
    });
}

fn for_each_mutant(check: impl Fn(&mut Rng, &Folder) -> Verdict + Sync) {
    let seeds: Vec<_> = mutation::seeds(60).map(|seed| seed.to_string()).collect();
    check_each(&seeds, |seed, folder| check(&mut Rng::with_seed(seed.parse().unwrap()), folder));
}

/// Runs flott with 2 GB at most.
pub(crate) fn within_memory(folder: &Folder, arguments: &[&str]) -> Command {
    let mut command = Command::new("prlimit");
    command.arg("--data=2000000000").arg(env!("CARGO_BIN_EXE_flott")).args(arguments);
    command.current_dir(folder.path(""));
    command
}

pub(crate) fn is_a_bug(message: &str) -> bool {
    ["panic", "internal error"].iter().any(|word| message.to_lowercase().contains(word))
}

fn ends_in_order(folder: &Folder, arguments: &[&str]) -> Verdict<Outcome> {
    let run = Running::of(&mut within_memory(folder, arguments)).wait();
    match run.status {
        Some(0 | 1) if !is_a_bug(&run.stderr) => Ok(run),
        status => Err(format!("{arguments:?} gave {status:?}: {}", run.stderr)),
    }
}

/// Options and settings are single tokens, and no other text is a path, so a mutant stays in its folder.
fn tokens(script: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let text = "'(?:[^']|'')*'";
        let pairs = format!(r"(?:{text}\s*=\s*{text}[,\s]*)+");
        Regex::new(&format!(r"--.*|/\*(?s:.*?)\*/|{pairs}|x?{text}|`[^`]*`|[\d.]+|\w+|[<>=!|]+|\S")).unwrap()
    });
    let leads_out = |token: &str| token.starts_with("'/") || token.starts_with("'.") || token.contains(":/");
    let all = TOKEN.find_iter(script).map(|token| token.as_str()).filter(|token| !token.starts_with("--"));
    all.map(|token| if leads_out(token) { "'text'" } else { token }).collect()
}

fn mutate_script<'a>(script: &mut Vec<&'a str>, donor: &[&'a str], random: &mut Rng) {
    const EDGES: [&str; 9] =
        ["0", "-1", "NULL", "''", "'é😀'", "2147483647", "-9223372036854775808", "1e308", "0.00000000001"];
    // Few mutants of a definition get as far as the query.
    let query =
        script.iter().position(|token| token.eq_ignore_ascii_case("SELECT")).filter(|_| random.u8(..5) > 0);
    let at = random.usize(query.unwrap_or(0)..script.len());
    let kind = |token: &str| {
        token.chars().next().map(|c| (c.is_uppercase(), c.is_lowercase(), c.is_numeric(), c == '\''))
    };
    let alike = |pool: &[&'a str], random: &mut Rng| {
        random
            .choice(pool.iter().copied().filter(|token| kind(token) == kind(script[at])).collect::<Vec<_>>())
    };
    match random.u8(..8) {
        0 => drop(script.remove(at)),
        1 => {
            let from = random.usize(..donor.len());
            script.splice(at..at, donor[from..].iter().copied().take(random.usize(1..6)));
        }
        2 => script[at] = alike(donor, random).unwrap_or("NULL"),
        3..6 => script[at] = alike(script, random).unwrap(),
        _ => {
            let is_constant = |token: &&mut &str| {
                token.starts_with(|c: char| c.is_numeric() || c == '\'') && !token.contains('=')
            };
            if let Some(constant) = script[at..].iter_mut().find(is_constant) {
                *constant = random.choice(EDGES).unwrap();
            }
        }
    }
}

/// Changes one value somewhere in a document, mostly to another of its kind.
pub(crate) fn mutate_json(document: &mut Value, random: &mut Rng) {
    fn places(value: &Value, place: String) -> Vec<String> {
        let members = value.as_object().into_iter().flatten().map(|(key, member)| (key.clone(), member));
        let elements =
            value.as_array().into_iter().flatten().enumerate().map(|(at, it)| (at.to_string(), it));
        let inner = members.chain(elements).flat_map(|(key, value)| places(value, format!("{place}/{key}")));
        inner.chain([place.clone()]).collect()
    }
    let place = random.choice(places(document, String::new())).unwrap();
    let Some(value) = document.pointer_mut(&place) else { return };
    match value {
        _ if random.u8(..8) == 0 => {
            *value = random.choice([json!(null), json!(0), json!(""), json!([])]).unwrap()
        }
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(_) => {
            let numbers = [0, 1, 7, 255, -1, i32::MAX.into(), u32::MAX.into(), i64::MIN, i64::MAX];
            *value = random.choice(numbers).unwrap().into();
        }
        Value::String(text) => {
            *text = String::from_utf8_lossy(&mutated(text.as_bytes(), random)).into_owned()
        }
        Value::Array(elements) if random.bool() => elements.extend(elements.first().cloned()),
        Value::Array(elements) => drop(elements.pop()),
        Value::Object(members) => members.retain(|_, _| random.u8(..4) > 0),
        Value::Null => *value = json!("text"),
    }
}
