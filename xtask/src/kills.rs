//! Spreads many kills over the crash tests, each of which checks that no row was lost or repeated.
//!
//! A test runs in rounds, each with a seed and services of its own, until it has reported its share of the kills.

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use crate::Result;
use crate::services::{self, Selection};

/// More would outlast the input of some tests, and swell the output of others.
const KILLS_IN_A_ROUND: u64 = 100;

const AMPLE_MEMORY: &str = "1gb";
const NO_MEMORY: &str = "0";

struct Suite {
    title: &'static str,
    /// The whole name of a test of the `flott` binary.
    test: &'static str,
    services: Option<&'static str>,
    /// The job's `flott.state.memory-limit`.
    memory: &'static str,
    /// Its share of all kills.
    percent: u64,
}

/// A kill over files is many times cheaper than one with a server, so those have the larger shares.
fn suites() -> Vec<Suite> {
    let files = [
        (
            "files",
            "recovery::crashes::a_windowed_job_killed_at_random_gives_the_undisturbed_result",
            AMPLE_MEMORY,
            25,
        ),
        ("files", "recovery::crashes::so_does_one_whose_state_is_on_disk", NO_MEMORY, 35),
        (
            "files with compaction",
            "recovery::crashes::a_sink_that_compacts_survives_kills_and_shows_only_merged_files",
            AMPLE_MEMORY,
            14,
        ),
    ];
    let served = [
        (
            "Kafka",
            "kafka::exactly_once::a_job_that_is_killed_and_rescaled_shows_each_record_once",
            "kafka",
            7,
        ),
        (
            "Kafka to Iceberg on S3",
            "kafka::into_iceberg::change_events_reach_an_upsert_table_on_s3_through_kills_and_rescaling",
            "kafka,s3",
            2,
        ),
        (
            "JDBC",
            "databases::failures::a_job_that_is_killed_loses_no_row_and_repeats_none_that_is_exactly_once::servers",
            "databases",
            2,
        ),
        (
            "CDC to JDBC and Iceberg",
            "databases::capture::mirror::thorough::copies_equal_their_source_through_kills_on_each_server",
            "databases",
            2,
        ),
    ];
    let served = served.into_iter().flat_map(|(title, test, services, percent)| {
        [AMPLE_MEMORY, NO_MEMORY].map(|memory| Suite {
            title,
            test,
            services: Some(services),
            memory,
            percent,
        })
    });
    let files =
        files.map(|(title, test, memory, percent)| Suite { title, test, services: None, memory, percent });
    files.into_iter().chain(served).collect()
}

/// `None` unless the flags are those of the usage.
pub(crate) fn run(flags: &[&str]) -> Option<Result<ExitCode>> {
    let (mut count, mut seed) = (10_000, 1);
    for flag in flags.chunks(2) {
        match flag {
            ["--count", number] => count = number.parse().ok()?,
            ["--seed", number] => seed = number.parse().ok()?,
            _ => return None,
        }
    }
    Some(spread(count, seed))
}

fn spread(count: u32, seed: u32) -> Result<ExitCode> {
    let (mut table, mut total, mut seed) = (String::new(), 0, u64::from(seed) << 32);
    for suite in suites() {
        let (start, share, mut kills) = (Instant::now(), (u64::from(count) * suite.percent).div_ceil(100), 0);
        while kills < share {
            seed += 1;
            let round = suite.round((share - kills).min(KILLS_IN_A_ROUND), seed);
            kills += round.inspect_err(|_| print!("{table}"))?;
        }
        let state = if suite.memory == NO_MEMORY { "spilling" } else { "in memory" };
        table +=
            &format!("{:<24} {state:<10} {kills:>6} kills {:>6} s\n", suite.title, start.elapsed().as_secs());
        total += kills;
    }
    println!("{table}{total} kills lost and repeated nothing");
    Ok(ExitCode::SUCCESS)
}

impl Suite {
    /// How many times the test has killed a job that was running.
    fn round(&self, kills: u64, seed: u64) -> Result<u64> {
        let Self { test, services, memory, .. } = self;
        let report = std::env::temp_dir().join(format!("flott-kills-{}", std::process::id()));
        let command = format!(
            "FLOTT_CRASH_KILLS={kills} FLOTT_CRASH_SEED={seed} FLOTT_CRASH_MEMORY={memory} \
             cargo test --quiet --locked --workspace --test cli -- --include-ignored --exact {test}"
        );
        let reporting = format!("FLOTT_CRASH_REPORT={}", report.display());
        let arguments: Vec<_> = [&*reporting].into_iter().chain(command.split(' ')).collect();
        let selection =
            services.map_or(Some(Selection::default()), Selection::parse).ok_or("no such service")?;
        std::fs::write(&report, "")?;
        let status = services::run(&selection, "env", &arguments);
        match (status, take_report(&report)) {
            (Ok(ExitCode::SUCCESS), Ok(0)) => Err(format!("{test} has reported no kill").into()),
            (Ok(ExitCode::SUCCESS), kills) => kills,
            (Ok(_), _) => {
                let under = services.map(|names| format!("cargo xtask services --only {names} -- "));
                Err(format!("a round has failed; to repeat it: {}env {command}", under.unwrap_or_default())
                    .into())
            }
            (Err(error), _) => Err(error),
        }
    }
}

/// The sum of a file's lines.
fn take_report(file: &Path) -> Result<u64> {
    let text = std::fs::read_to_string(file)?;
    std::fs::remove_file(file)?;
    text.lines().map(|line| Ok(line.parse::<u64>()?)).sum()
}
