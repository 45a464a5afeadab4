//! A host's process.
//!
//! Its standard input is a pipe that only flott holds, and it ends when that closes, so it never outlives flott. Each line
//! there is the path of a socket to connect to. All that it prints goes to the log. It has a process group of its own, so
//! that Ctrl-C lets it finish the rows before the last checkpoint.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, ErrorKind, PipeReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use flott_runtime::{Error, Result, lock, log};
use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process_group};

const START_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a host is given to end by itself.
const GRACE: Duration = Duration::from_secs(2);
/// A longer line is logged in parts.
const MAX_LINE_BYTES: u64 = 1 << 16;
/// How many of its last lines are kept, to explain a failure to start.
const LAST_LINES: usize = 10;

pub(crate) struct HostProcess {
    language: &'static str,
    child: Mutex<Child>,
    last_lines: Arc<Mutex<VecDeque<String>>>,
    logger: JoinHandle<()>,
}

impl HostProcess {
    pub(crate) fn start(language: &'static str, mut command: Command) -> std::io::Result<Self> {
        let (output, printed) = std::io::pipe()?;
        let last_lines = Arc::<Mutex<VecDeque<String>>>::default();
        let kept = Arc::clone(&last_lines);
        let logger = log::spawn("function log", move || log_lines(language, output, &kept));
        let logger = logger.map_err(std::io::Error::other)?;
        command.stdin(Stdio::piped()).stdout(printed.try_clone()?).stderr(printed).process_group(0);
        Ok(Self { language, child: Mutex::new(command.spawn()?), last_lines, logger })
    }

    /// The socket lies in a folder that only this user can enter, and only until the host has connected.
    pub(crate) fn connect(&self) -> Result<UnixStream> {
        let failed =
            |cause| Error::io(format_args!("cannot connect to the {} process", self.language), cause);
        let folder = tempfile::Builder::new().prefix("flott").tempdir().map_err(failed)?;
        let path = folder.path().join("s");
        let listener = UnixListener::bind(&path).map_err(failed)?;
        listener.set_nonblocking(true).map_err(failed)?;
        // A process that has ended is noticed below.
        let line = [path.as_os_str().as_bytes(), b"\n"].concat();
        let _ = lock(&self.child).stdin.as_mut().map(|input| input.write_all(&line));
        let accepted = wait_for(START_TIMEOUT, || match listener.accept() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.status().map(|_| None),
            accepted => Some(Some(accepted)),
        });
        let Some(accepted) = accepted.flatten() else {
            let fate = self.fate();
            self.kill();
            let said = lock(&self.last_lines).iter().map(|line| format!("\n{line}")).join("");
            return Err(Error::io(format_args!("the {} process did not start", self.language), fate + &said));
        };
        let (socket, _) = accepted.map_err(failed)?;
        socket.set_nonblocking(false).map_err(failed)?;
        Ok(socket)
    }

    /// `None` while it runs.
    pub(crate) fn status(&self) -> Option<ExitStatus> {
        lock(&self.child).try_wait().ok().flatten()
    }

    /// What has become of a process that no longer answers.
    pub(crate) fn fate(&self) -> String {
        match wait_for(GRACE, || self.status()) {
            Some(status) => format!("it ended with {status}"),
            None => "it does not answer".to_owned(),
        }
    }

    /// Ends it, with any process that it has started, and waits for its last lines.
    pub(crate) fn kill(&self) {
        let mut child = lock(&self.child);
        // Once it has been waited for, its id may be another's.
        if child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            let _ = child.wait();
        }
        drop(child);
        wait_for(GRACE, || self.logger.is_finished().then_some(()));
    }
}

impl Drop for HostProcess {
    fn drop(&mut self) {
        lock(&self.child).stdin = None;
        wait_for(GRACE, || self.status());
        self.kill();
    }
}

fn wait_for<T>(timeout: Duration, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + timeout;
    loop {
        match poll() {
            None if Instant::now() < deadline => thread::sleep(Duration::from_millis(2)),
            outcome => return outcome,
        }
    }
}

fn log_lines(language: &str, output: PipeReader, kept: &Mutex<VecDeque<String>>) {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|bytes| bytes > 0) {
        let text = String::from_utf8_lossy(line.trim_ascii_end()).into_owned();
        log::inform(format_args!("{language}: {text}"));
        let mut kept = lock(kept);
        kept.push_back(text);
        if kept.len() > LAST_LINES {
            kept.pop_front();
        }
        line.clear();
    }
}
