//! Ctrl-C in the shell, which cancels a statement's jobs and no others.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use flott_runtime::log::{self, LogScope};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use signal_hook::consts::SIGINT;

pub(super) const POLL: Duration = Duration::from_millis(20);

/// If a statement has not ended this long after Ctrl-C, another ends the shell.
const STUCK_AFTER: Duration = Duration::from_secs(3);

pub(crate) struct Interrupt {
    pressed: Arc<AtomicBool>,
    /// Whether Ctrl-C came during the last call of [`Interrupt::during`].
    came: AtomicBool,
}

impl Interrupt {
    pub(super) fn catch() -> io::Result<Self> {
        let pressed = Arc::default();
        signal_hook::flag::register(SIGINT, Arc::clone(&pressed))?;
        Ok(Self { pressed, came: AtomicBool::new(false) })
    }

    /// Whether Ctrl-C has come since this was last asked.
    pub(super) fn take(&self) -> bool {
        self.came.swap(false, Ordering::SeqCst)
    }

    pub(super) fn came(&self) -> bool {
        self.came.load(Ordering::SeqCst)
    }

    /// Does `work`. At Ctrl-C it calls `cancel`.
    pub(super) fn during<T>(&self, cancel: impl Fn() + Send, work: impl FnOnce() -> T) -> T {
        self.pressed.store(false, Ordering::SeqCst);
        self.came.store(false, Ordering::SeqCst);
        // An echoed `^C` would push the display down a line. If the terminal refuses, that is all the harm.
        let usual = tcgetattr(io::stdin()).ok();
        let set = |modes: Option<_>| modes.map(|modes| tcsetattr(io::stdin(), OptionalActions::Now, &modes));
        set(usual.clone().map(|mut quiet| {
            quiet.local_modes.remove(LocalModes::ECHO);
            quiet
        }));
        let (done, ended) = mpsc::channel::<()>();
        let result = std::thread::scope(|scope| {
            let (usual, log_scope) = (usual.clone(), LogScope::current());
            scope.spawn(move || {
                log_scope.adopt_thread();
                let (mut first, mut warned) = (None::<Instant>, false);
                while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                    if self.pressed.swap(false, Ordering::SeqCst) {
                        if warned {
                            set(usual);
                            signal_hook::low_level::exit(128 + SIGINT);
                        }
                        first.get_or_insert_with(Instant::now);
                        self.came.store(true, Ordering::SeqCst);
                        cancel();
                    }
                    let Some(first) = first else { continue };
                    if first.elapsed() > STUCK_AFTER && !std::mem::replace(&mut warned, true) {
                        log::inform("The statement has yet to end. Ctrl-C again leaves the shell at once.");
                    }
                }
            });
            let _done = done;
            work()
        });
        set(usual);
        result
    }
}
