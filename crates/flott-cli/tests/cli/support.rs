//! Runs the binary in a folder of its own.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// Past this a run counts as hung. No test depends on being quick.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Folder(TempDir);

/// A process, which is killed if the test ends first.
pub(crate) struct Running {
    pub child: Child,
    outputs: TempDir,
}

#[derive(Debug)]
pub(crate) struct Outcome {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flott"));
        command.args(args).current_dir(self.0.path()).env("TZ", "UTC").stdin(Stdio::null());
        command
    }

    pub(crate) fn start(&self, args: &[&str]) -> Running {
        Running::of(&mut self.command(args))
    }

    pub(crate) fn run(&self, args: &[&str]) -> Outcome {
        self.start(args).wait()
    }
}

impl Running {
    pub(crate) fn of(command: &mut Command) -> Self {
        let outputs = TempDir::new().unwrap();
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| File::create(outputs.path().join(name)).unwrap());
        Self { child: command.stdout(stdout).stderr(stderr).spawn().unwrap(), outputs }
    }

    /// What it has printed so far.
    pub(crate) fn stdout(&self) -> String {
        read(&self.outputs.path().join("stdout"))
    }

    pub(crate) fn stderr(&self) -> String {
        read(&self.outputs.path().join("stderr"))
    }

    /// Whether it has reported a failure. A mere notice may hold the word too, as in "os error 111".
    pub(crate) fn has_failed(&self) -> bool {
        self.stderr().lines().any(|line| line.starts_with("error: "))
    }

    pub(crate) fn wait(mut self) -> Outcome {
        if !eventually(|| self.child.try_wait().unwrap().is_some()) {
            self.child.kill().unwrap();
        }
        let status = self.child.wait().unwrap().code();
        Outcome { status, stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Outcome {
    /// The checkpoint that the job was stopped at, if it was.
    pub(crate) fn checkpoint(&self) -> Option<&str> {
        self.stderr.lines().find_map(|line| Some(line.split_once("stopped at checkpoint ")?.1))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(crate) fn signal(process: &Running, signal: Signal) {
    kill_process(Pid::from_child(&process.child), signal).unwrap();
}

/// Makes `NAME.crt` and `NAME.key` for a server on loopback that is its own authority.
pub(crate) fn write_certificate(folder: &Folder, name: &str) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    folder.write(&format!("{name}.key"), made.signing_key.serialize_pem());
    folder.write(&format!("{name}.crt"), made.cert.pem());
}

/// Whether a condition comes to hold.
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        sleep(Duration::from_millis(2));
    }
    true
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}

/// A port below those that the system hands out, so that it stays free between a kill and a restart.
pub(crate) fn free_address() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let candidate = || {
        format!(
            "127.0.0.1:{}",
            12_000 + (std::process::id() * 97 + NEXT.fetch_add(1, Ordering::Relaxed)) % 20_000
        )
    };
    std::iter::repeat_with(candidate).find(|address| TcpListener::bind(address).is_ok()).unwrap()
}
