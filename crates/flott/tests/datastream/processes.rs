//! Tests that need a process to themselves. Each runs this binary again, for that one test.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use flott::source::SourceContext;
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{CHILD, resumable, streaming, this_test};

#[cfg(target_os = "linux")]
#[test]
fn a_fast_source_into_a_slow_sink_stays_under_50_mb() {
    if std::env::var_os(CHILD).is_none() {
        let output = this_test("run").output().unwrap();
        assert!(
            output.status.success() && String::from_utf8_lossy(&output.stdout).contains("peak"),
            "{output:?}"
        );
        return;
    }
    // Unchecked, either source would make hundreds of megabytes while the sink takes its few.
    let (env, (send, done)) = (streaming(3), std::sync::mpsc::channel());
    let splits = env.from_sequence(0..i64::MAX).map(|_| "x".repeat(2000));
    let function = env.add_source(|ctx: &mut SourceContext<String>| {
        loop {
            ctx.collect("x".repeat(2000))?;
        }
    });
    let sink = splits.union(&function).for_each(move |_| {
        std::thread::sleep(Duration::from_micros(200));
        Ok(send.send(())?)
    });
    sink.set_parallelism(1);
    let job = env.execute_async("job").unwrap();
    assert_eq!(done.iter().take(8000).count(), 8000);
    job.cancel().unwrap();

    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kilobytes = |name| {
        let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
        value.unwrap().trim().parse::<u64>().unwrap()
    };
    // The pages of the program itself grow with its features, and are most of a debug build's memory.
    let peak = kilobytes("VmHWM:") - kilobytes("RssFile:");
    println!("peak {peak} kB");
    assert!(peak * 1024 < 50_000_000);
}

#[test]
fn ctrl_c_stops_with_a_checkpoint_that_the_next_run_resumes() {
    if let Some(folder) = std::env::var_os(CHILD) {
        let env = resumable(1, folder.as_ref());
        let once = env.add_source(|ctx: &mut SourceContext<u32>| {
            ctx.collect(1)?;
            Ok(ctx.sleep(Duration::MAX)?)
        });
        once.key_by_value(|_| ()).sum(|n| n).print_with(|runs| format!("run {runs}"));
        assert!(env.execute("job").unwrap().checkpoint().is_some());
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    for (signal, expected) in [(Signal::INT, "run 1"), (Signal::TERM, "run 2")] {
        let mut child =
            this_test(folder.path()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let line = lines.find(|line| line.contains("run ")).unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(line.ends_with(expected) && output.status.success(), "{line}, {output:?}");
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(folder.path().to_str().unwrap()),
            "{output:?}"
        );
    }
}
