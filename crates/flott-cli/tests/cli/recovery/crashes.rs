//! `kill -9` at random moments. `FLOTT_CRASH_KILLS=500` runs the long form, and `FLOTT_CRASH_SEED` another.

use std::thread::sleep;
use std::time::Duration;

use super::*;

fn has_ended(process: &mut Running) -> bool {
    process.child.try_wait().unwrap().is_some()
}

pub(super) fn await_checkpoint(folder: &Folder, processes: &mut [Running]) {
    let before = newest_checkpoint(folder);
    assert!(eventually(|| newest_checkpoint(folder) > before || processes.iter_mut().any(has_ended)));
}

#[track_caller]
pub(super) fn kill(mut process: Running) {
    process.child.kill().unwrap();
    let outcome = process.wait();
    assert!(matches!(outcome.status, None | Some(0)) && !outcome.stderr.contains("panicked"), "{outcome:?}");
}

/// Checkpoints follow each other so closely that most kills fall inside one, or inside its commit.
#[test]
fn a_windowed_job_killed_at_random_gives_the_undisturbed_result() {
    check_kills(&["1gb"]);
}

/// With so little memory, most also fall inside a flush, a compaction, an upload or the removal of shared files.
#[test]
fn so_does_one_whose_state_is_on_disk() {
    check_kills(&["0", "0", "256kb", "1gb"]);
}

fn check_kills(memories: &[&'static str]) {
    let mut random = fastrand::Rng::with_seed(number_from("FLOTT_CRASH_SEED", 1));
    let (wanted, mut kills) = (number_from("FLOTT_CRASH_KILLS", 20), 0);
    while kills < wanted {
        let folder = Folder::new();
        let expected = windowed_job(&folder, 10_000, &mut random);
        if kills == 0 {
            succeeded(folder.start(&["run", "job.sql"]));
            assert_whole(&folder, "out", &expected);
            fs::remove_dir_all(folder.path("out")).unwrap();
        }
        let new_layout = |random: &mut fastrand::Rng| Layout {
            memory: memories[random.usize(..memories.len())],
            ..Layout::new(random.usize(1..=5), [1, 3][random.usize(..2)], "3ms")
        };
        let mut layout = new_layout(&mut random);
        let mut processes = layout.start_all(&folder);
        while kills < wanted {
            match random.u8(..5) {
                0 => sleep(Duration::from_millis(random.u64(..60))),
                // A manifest has just been written, so its commit is under way.
                1 => await_checkpoint(&folder, &mut processes),
                _ => {
                    await_checkpoint(&folder, &mut processes);
                    sleep(Duration::from_micros(random.u64(..40_000)));
                }
            }
            if processes.iter_mut().any(has_ended) {
                break;
            }
            kills += 1;
            if processes.len() > 1 && random.bool() {
                let victim = random.usize(..processes.len());
                kill(processes.remove(victim));
                processes.insert(victim, layout.start(&folder, victim));
            } else {
                processes.into_iter().for_each(kill);
                layout = new_layout(&mut random);
                processes = layout.start_all(&folder);
            }
            let visible = committed(&folder, "out");
            assert!(visible.is_sorted_by(|a, b| a < b), "a row was committed twice after {kills} kills");
            assert!(
                visible.iter().all(|line| expected.binary_search(line).is_ok()),
                "a wrong row after {kills} kills"
            );
        }
        processes.into_iter().for_each(|process| drop(succeeded(process)));
        assert_whole(&folder, "out", &expected);
        assert_eq!(names_in(&folder, "tmp"), [""; 0]);
    }
    report_kills(kills);
}

#[test]
fn a_statement_set_with_a_join_survives_a_dozen_kills() {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(2));
    let [pairs, copied] = slow_job(&folder, 24_000, 2000);
    for round in 0..12 {
        let memory = ["1gb", "0", "2mb"][round % 3];
        let processes =
            Layout { memory, ..Layout::new(random.usize(1..=3), 1 + round % 2, "150ms") }.start_all(&folder);
        if committed(&folder, "copy").len() < copied.len() {
            await_output(&folder);
        }
        sleep(Duration::from_millis(random.u64(..200)));
        processes.into_iter().for_each(kill);
    }
    assert!(!committed(&folder, "out").is_empty());
    succeeded(Layout::new(2, 1, "150ms").start(&folder, 0));
    assert_whole(&folder, "out", &pairs);
    assert_whole(&folder, "copy", &copied);
    shared_files::assert_all_are_needed(&folder);
}

/// Its writers close a file every few rows, so that most of its time goes to commits that merge them.
#[test]
fn a_sink_that_compacts_survives_kills_and_shows_only_merged_files() {
    const ROWS: u64 = 6000;
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(number_from("FLOTT_CRASH_SEED", 3)));
    let script = format!(
        "CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '2000',
             'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{ROWS}');
         CREATE TABLE copied (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv',
             'sink.rolling-policy.file-size' = '50b', 'auto-compaction' = 'true', 'compaction.file-size' = '1mb');
         INSERT INTO copied SELECT n FROM numbers;"
    );
    folder.write("job.sql", script);
    let mut kills = 0;
    while kills < number_from("FLOTT_CRASH_KILLS", 15) {
        let mut processes = Layout::new(random.usize(1..=3), 1, "40ms").start_all(&folder);
        await_checkpoint(&folder, &mut processes);
        sleep(Duration::from_micros(random.u64(..15_000)));
        if processes.iter_mut().any(has_ended) {
            processes.into_iter().for_each(|process| drop(succeeded(process)));
            break;
        }
        kills += 1;
        processes.into_iter().for_each(kill);
        assert!(committed(&folder, "out").is_sorted_by(|a, b| a < b), "a row was committed twice");
    }
    succeeded(Layout::new(3, 1, "200ms").start(&folder, 0));
    assert_whole(&folder, "out", &sorted((1..=ROWS).map(|n| n.to_string())));
    // The files of a commit are counted from zero.
    let names = names_in(&folder, "out");
    assert!(names.iter().all(|name| name.ends_with("-000000")), "{names:?}");
    report_kills(kills);
}
