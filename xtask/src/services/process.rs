//! Child processes that never outlive this one, and the ports that they listen on.

use std::ffi::c_int;
use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::HOST;
use crate::Result;

const START_TIMEOUT: Duration = Duration::from_secs(300);
const QUOTED_LOG_LINES: usize = 40;

pub(super) const SIGQUIT: c_int = 3;
const SIGKILL: c_int = 9;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes a hang-up, Ctrl-C and `kill` an error of [`pause`], so that everything is dropped in order.
pub(super) fn catch_signals() {
    unsafe extern "C" {
        fn signal(number: c_int, handler: extern "C" fn(c_int)) -> usize;
    }
    extern "C" fn note(_: c_int) {
        INTERRUPTED.store(true, Ordering::Relaxed);
    }
    let (hang_up, interrupt, terminate) = (1, 2, 15);
    for number in [hang_up, interrupt, terminate] {
        // SAFETY: the handler only stores to an atomic.
        unsafe { signal(number, note) };
    }
}

pub(super) fn pause() -> Result<()> {
    std::thread::sleep(Duration::from_millis(100));
    if INTERRUPTED.load(Ordering::Relaxed) { Err("interrupted".into()) } else { Ok(()) }
}

/// Hands out free ports, each once.
#[derive(Default)]
pub(super) struct Ports(Vec<u16>);

impl Ports {
    pub(super) fn take(&mut self) -> Result<u16> {
        loop {
            let port = TcpListener::bind((HOST, 0))?.local_addr()?.port();
            if !self.0.contains(&port) {
                self.0.push(port);
                return Ok(port);
            }
        }
    }
}

pub(super) fn is_listening(port: u16) -> bool {
    TcpStream::connect((HOST, port)).is_ok()
}

/// Whether an HTTP request without a body does. `head` is its first line and any headers.
pub(super) fn succeeds(port: u16, head: &str) -> bool {
    let mut reply = String::new();
    let sent = TcpStream::connect((HOST, port)).and_then(|mut stream| {
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        write!(stream, "{head}\r\nHost: {HOST}\r\nContent-Length: 0\r\n\r\n")?;
        stream.read_to_string(&mut reply)
    });
    sent.is_ok() && reply.split(' ').nth(1).is_some_and(|status| status.starts_with('2'))
}

/// Runs a program to its end, and shows its output only if it fails.
pub(super) fn run_quietly(command: &mut Command) -> Result<()> {
    let output = command.stdin(Stdio::null()).output().map_err(|error| cannot_run(command, &error))?;
    if output.status.success() {
        return Ok(());
    }
    let said = [output.stdout, output.stderr].concat();
    Err(format!("{} failed:\n{}", command.get_program().display(), last_lines(&said)).into())
}

fn cannot_run(command: &Command, error: &std::io::Error) -> String {
    format!("cannot run {}: {error}; is it installed?", command.get_program().display())
}

fn last_lines(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(QUOTED_LOG_LINES)..].join("\n")
}

/// A child that is killed when this is dropped, and the signal that does it.
pub(super) struct Guarded(pub(super) Child, c_int);

impl Guarded {
    pub(super) fn spawn(command: &mut Command) -> Result<Self> {
        Ok(Self(command.spawn().map_err(|error| cannot_run(command, &error))?, SIGKILL))
    }

    fn kill(&mut self) {
        unsafe extern "C" {
            safe fn kill(process: c_int, signal: c_int) -> c_int;
        }
        // Until it has been waited for, its id is its own.
        if let Ok(None) = self.0.try_wait() {
            kill(self.0.id() as c_int, self.1);
            let _ = self.0.wait();
        }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A service's process, with its output in a file.
pub(super) struct Server {
    name: &'static str,
    command: Command,
    child: Guarded,
    log: PathBuf,
}

impl Server {
    pub(super) fn start(name: &'static str, mut command: Command, folder: &Path) -> Result<Self> {
        let log = folder.join("output.log");
        let child = Self::spawn(command.current_dir(folder), &log)?;
        Ok(Self { name, command, child, log })
    }

    fn spawn(command: &mut Command, log: &Path) -> Result<Guarded> {
        let file = File::create(log)?;
        Guarded::spawn(command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file))
    }

    pub(super) fn kill_and_restart(&mut self) -> Result<()> {
        self.child.kill();
        let signal = self.child.1;
        self.child = Self::spawn(&mut self.command, &self.log)?;
        self.child.1 = signal;
        Ok(())
    }

    pub(super) fn killed_by(mut self, signal: c_int) -> Self {
        self.child.1 = signal;
        self
    }

    pub(super) fn has_logged(&self, text: &str) -> bool {
        std::fs::read(&self.log).is_ok_and(|log| String::from_utf8_lossy(&log).contains(text))
    }

    pub(super) fn check_alive(&mut self) -> Result<()> {
        self.child.0.try_wait()?.map_or(Ok(()), |status| self.failure(&format!("ended ({status})")))
    }

    pub(super) fn wait_until(&mut self, ready: impl Fn(&Self) -> bool) -> Result<()> {
        let start = Instant::now();
        while !ready(self) {
            pause()?;
            self.check_alive()?;
            if start.elapsed() > START_TIMEOUT {
                return self.failure("did not start");
            }
        }
        Ok(())
    }

    fn failure(&self, what: &str) -> Result<()> {
        Err(format!("{} {what}:\n{}", self.name, last_lines(&std::fs::read(&self.log)?)).into())
    }
}
