//! `flott explain`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flott_runtime::log;
use flott_sql::{Review, Unchecked};
use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use crate::failure::{Result, in_script};
use crate::logging::LogArgs;
use crate::session::{SettingArgs, StartArgs, new_session, open_script};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    settings: SettingArgs,
    #[command(flatten)]
    start: StartArgs,
    /// A script. Several, or a folder's .sql files, are only checked, each by itself
    #[arg(value_name = "JOB.sql", required = true)]
    scripts: Vec<PathBuf>,
}

pub(crate) fn run(args: &Args, logging: &LogArgs) -> Result {
    match &args.scripts[..] {
        [path] if !path.is_dir() => explain_one(path, args, logging),
        _ => check_each(args, logging),
    }
}

fn explain_one(path: &Path, args: &Args, logging: &LogArgs) -> Result {
    let (script, review) = review(path, args)?;
    review.warnings.iter().for_each(log::warn);
    match (&review.refusals[..], &review.unchecked[..]) {
        ([], _) => Ok(io::stdout().write_all(review.plans.as_bytes())?),
        ([only], []) => Err(in_script(only, &script, path.to_str())),
        _ => {
            list_refusals(&review, &script, path, logging);
            Err(format!("{} has {}", path.display(), verdict(&review)).into())
        }
    }
}

fn check_each(args: &Args, logging: &LogArgs) -> Result {
    if args.start.has_checkpoint() {
        return Err("a checkpoint is of one job, so -s takes one script".into());
    }
    // A wrong setting is no script's fault.
    args.settings.apply(&mut new_session())?;
    let paths: Vec<_> = args.scripts.iter().map(|path| scripts_in(path)).flatten_ok().try_collect()?;
    let (mut verdicts, mut refused) = (Vec::new(), 0);
    for path in paths.iter().unique() {
        let (is_refused, verdict) = match review(path, args) {
            Ok((script, review)) => {
                review
                    .warnings
                    .iter()
                    .for_each(|warning| log::warn(format_args!("{}: {warning}", path.display())));
                list_refusals(&review, &script, path, logging);
                (!review.refusals.is_empty(), verdict(&review))
            }
            Err(failure) => {
                logging.report(&failure);
                (true, "not checked".to_owned())
            }
        };
        refused += usize::from(is_refused);
        verdicts.push(format!("{}: {verdict}\n", path.display()));
    }
    let written = io::stdout().write_all(verdicts.concat().as_bytes());
    match refused {
        0 => Ok(written?),
        _ => Err(format!("{refused} of {} would be refused", counted(verdicts.len(), "script")).into()),
    }
}

fn review(path: &Path, args: &Args) -> Result<(String, Review)> {
    let (script, mut session) = open_script(path, &args.settings)?;
    args.start.apply(&mut session)?;
    let review = session.review(&script)?;
    Ok((script, review))
}

/// A file itself, or the `.sql` files at any depth of a folder, but for hidden ones.
fn scripts_in(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_shown =
        |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_script = |path: &PathBuf| {
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("sql")) && !path.is_dir()
    };
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_shown);
    let scripts: Vec<_> = entries.map_ok(DirEntry::into_path).filter_ok(is_script).try_collect()?;
    if scripts.is_empty() {
        return Err(format!("there is no .sql file in {}", path.display()).into());
    }
    Ok(scripts)
}

fn list_refusals(review: &Review, script: &str, path: &Path, logging: &LogArgs) {
    for error in &review.refusals {
        let text = in_script(error, script, path.to_str());
        match error.place() {
            Some(_) => logging.report(&text),
            None => logging.report(&format_args!("{}: {text}", path.display())),
        }
    }
    for Unchecked { reason, statements, .. } in &review.unchecked {
        let lines = statements.iter().map(|place| place.line).dedup().collect_vec();
        let noun = if lines.len() == 1 { "line" } else { "lines" };
        logging.note(&format_args!(
            "{}, {noun} {}: checked only in part, because {reason}",
            path.display(),
            lines.iter().format(", ")
        ));
    }
}

fn verdict(review: &Review) -> String {
    match review.refusals.len() {
        0 => "ok".to_owned(),
        count => counted(count, "refusal"),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
