//! Brings the processes of a job together, in whatever order they start.
//!
//! Followers report to process 0. When all have, it starts an attempt, and every pair of processes
//! opens one connection for records and heartbeats, the higher dialling the lower.

pub(crate) mod control_link;
pub(crate) mod data_link;
mod handshake;
mod heartbeat;
mod listener;
mod secure_stream;

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flott_io::RetryPolicy;

use self::control_link::{ControlLink, describe};
use self::data_link::DataLink;
use self::handshake::{Answer, ClusterToken, Hello, TOKEN_VARIABLE};
use self::heartbeat::Heartbeats;
use self::listener::Listener;
use self::secure_stream::SecureStream;
use crate::message::mailbox::{EventSender, Idle, Mailbox};
use crate::prepared::PreparedJob;
use crate::{Error, Result, log};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// For each connection of an attempt, since they are made one after another and may be many.
const MESH_TIMEOUT: Duration = Duration::from_secs(5);
/// Processes that start together meet within milliseconds, so pauses start short.
const FIRST_RETRY: Duration = Duration::from_millis(1);
const RETRY: Duration = Duration::from_millis(100);

/// After this long the user is told whom a process is waiting for.
const NOTICE_AFTER: Duration = Duration::from_secs(2);

/// Between a script's jobs, two processes may briefly want different ones.
const OTHER_JOB_PATIENCE: Duration = Duration::from_secs(8);

pub(crate) struct Cluster<'job> {
    job: &'job PreparedJob,
    token: ClusterToken,
    listener: Arc<Listener>,
    hello: Hello,
    /// Whether a process that runs something else is about to be replaced, and so is waited for.
    is_updating: bool,
}

/// What a follower remembers between its calls to process 0.
#[derive(Default)]
pub(crate) struct Dialer {
    since: Option<Instant>,
    noticed: bool,
    other_job_since: Option<Instant>,
}

impl<'job> Cluster<'job> {
    /// `None` if the job runs in one process.
    pub(crate) fn join(job: &'job PreparedJob) -> Result<Option<Self>> {
        let Some(options) = &job.options.cluster else { return Ok(None) };
        let token = ClusterToken::from_environment()?;
        let widths: Vec<_> = job.graph.iter().map(|(node, _)| job.stages.parallelism(node)).collect();
        let layout = crate::hash_bytes(format!("{widths:?} {}", options.hosts.len()).as_bytes());
        let hello = Hello {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            job: job.options.title(),
            digest: format!("{} {layout:x}", job.graph.digest()),
            process: options.process,
            ticket: None,
            for_data: false,
        };
        let listener = Listener::at(&options.hosts[options.process], &token)?;
        Ok(Some(Self { job, token, listener, hello, is_updating: options.has_rolling_updates }))
    }

    /// Waits on process 0 until every follower has reported. `None` if the job is stopped first.
    pub(crate) fn gather(
        &self,
        mailbox: &mut Mailbox,
        post: &EventSender,
    ) -> Result<Option<Vec<ControlLink>>> {
        let door = self.listener.open_door(self.hello.clone());
        let mut followers: Vec<Option<ControlLink>> =
            (1..self.job.options.processes()).map(|_| None).collect();
        let (since, mut noticed) = (Instant::now(), false);
        loop {
            for (hello, stream) in door.arrivals.try_iter() {
                if let Some(place) = followers.get_mut(hello.process.wrapping_sub(1)) {
                    *place = Some(ControlLink::new(stream, hello.process, post)?);
                }
            }
            let absent =
                (1..).zip(&followers).filter(|(_, link)| !link.as_ref().is_some_and(ControlLink::is_open));
            let absent: Vec<_> =
                absent.map(|(process, _)| format!("{process} ({})", self.job.host(process))).collect();
            if absent.is_empty() {
                return Ok(Some(followers.into_iter().flatten().collect()));
            }
            if since.elapsed() >= NOTICE_AFTER && !std::mem::replace(&mut noticed, true) {
                log::inform(format_args!("waiting for process {}", absent.join(", ")));
            }
            match mailbox.idle(Instant::now() + (since.elapsed() / 16).clamp(FIRST_RETRY, RETRY)) {
                Idle::Stop => return Ok(None),
                Idle::Cancel => return Err(self.job.cancelled()),
                Idle::TimeUp => {}
            }
        }
    }

    /// Tries once to report to process 0. Fails only if trying again cannot help.
    pub(crate) fn dial_leader(&self, dialer: &mut Dialer, post: &EventSender) -> Result<Option<ControlLink>> {
        let host = self.job.host(0);
        let other_job_since = dialer.other_job_since.take();
        let why = match self.dial(0, &self.hello)? {
            Ok(Ok(stream)) => return ControlLink::new(stream, 0, post).map(Some),
            Ok(Err(Answer::OtherJob(other))) => {
                let since = *dialer.other_job_since.insert(other_job_since.unwrap_or_else(Instant::now));
                let why = format!("it runs {other}, and this process runs {}", self.hello.job);
                if since.elapsed() >= OTHER_JOB_PATIENCE && !self.is_updating {
                    return Err(Error::invalid(format_args!("cannot join process 0 ({host}): {why}")));
                }
                why
            }
            Ok(Err(Answer::Refused(why))) => why,
            Ok(_) => "it is not taking processes now".to_owned(),
            Err(why) => describe(&why),
        };
        if dialer.since.get_or_insert_with(Instant::now).elapsed() >= NOTICE_AFTER
            && !std::mem::replace(&mut dialer.noticed, true)
        {
            log::inform(format_args!("waiting for process 0 ({host}): {why}"));
        }
        Ok(None)
    }

    /// Connects this process to all others for one attempt. There is one place for each process.
    pub(crate) fn mesh(&self, ticket: &str, post: &EventSender) -> Result<Vec<Option<DataLink>>> {
        let (own, processes) = (self.hello.process, self.job.options.processes());
        let hello = Hello { ticket: Some(ticket.to_owned()), for_data: true, ..self.hello.clone() };
        let door = self.listener.open_door(hello.clone());
        let (mut links, heartbeats) = (Vec::new(), Heartbeats::start()?);
        for lower in 0..own {
            let stream = self.dial_with_retries(lower, &hello)?;
            links.push(Some(DataLink::new(stream, lower, &heartbeats, post)?));
        }
        links.resize_with(processes, || None);
        while let Some(missing) = (own + 1..processes).find(|higher| links[*higher].is_none()) {
            let arrival = door.arrivals.recv_timeout(MESH_TIMEOUT);
            let (hello, stream) = arrival.map_err(|_| self.job.peer_lost(missing, "it did not connect"))?;
            if let Some(place @ None) =
                links.get_mut(hello.process).filter(|_| hello.for_data && hello.process > own)
            {
                *place = Some(DataLink::new(stream, hello.process, &heartbeats, post)?);
            }
        }
        Ok(links)
    }

    fn dial_with_retries(&self, process: usize, hello: &Hello) -> Result<SecureStream> {
        let attempt = || match self.dial(process, hello)? {
            Ok(Ok(stream)) => Ok(stream),
            Ok(_) => Err(self.job.peer_lost(process, "it is not taking connections")),
            Err(why) => Err(self.job.peer_lost(process, &describe(&why))),
        };
        let retries = RetryPolicy::exponential(FIRST_RETRY, RETRY).within(MESH_TIMEOUT);
        retries.run(attempt, |error| error.kind() == crate::ErrorKind::PeerLost)
    }

    /// The outer error is a refusal, and the inner one a failure that may pass.
    fn dial(&self, process: usize, hello: &Hello) -> Result<io::Result<Result<SecureStream, Answer>>> {
        let host = self.job.host(process);
        let called = connect(host).and_then(|stream| handshake::dial(stream, &self.token, hello));
        let refused =
            |why: &str| Err(Error::invalid(format_args!("cannot join process {process} ({host}): {why}")));
        match called {
            Ok(Err(Answer::WrongToken)) => refused(&format!("it does not hold the same {TOKEN_VARIABLE}")),
            Ok(Err(Answer::Refused(why))) if !self.is_updating => refused(&why),
            called => Ok(called),
        }
    }
}

fn connect(host: &str) -> io::Result<TcpStream> {
    let mut result = Err(io::Error::other("its name has no address"));
    for address in host.to_socket_addrs()? {
        result = result.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    result
}
