//! The server's certificate, which is read again when its files change.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use flott_runtime::{Error, Result, lock, log};
use tokio_rustls::TlsAcceptor;

const CERTIFICATE_VARIABLE: &str = "FLOTT_WEB_CERTIFICATE";
const KEY_VARIABLE: &str = "FLOTT_WEB_KEY";

pub(crate) struct ServerIdentity {
    /// Of the certificate chain and of the key.
    files: [String; 2],
    /// With the times at which the files had last been changed.
    current: Mutex<(TlsAcceptor, [Option<SystemTime>; 2])>,
}

impl ServerIdentity {
    /// `None` if the server is to speak plain HTTP.
    pub(crate) fn from_environment() -> Result<Option<Self>> {
        let files = match [CERTIFICATE_VARIABLE, KEY_VARIABLE].map(|name| std::env::var(name).ok()) {
            [None, None] => return Ok(None),
            [Some(certificate), Some(key)] => [certificate, key],
            _ => {
                return Err(Error::invalid(format_args!(
                    "{CERTIFICATE_VARIABLE} and {KEY_VARIABLE} go together"
                )));
            }
        };
        let times = changed_at(&files);
        Ok(Some(Self { current: Mutex::new((read(&files)?, times)), files }))
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        let ((acceptor, seen), times) = (&mut *lock(&self.current), changed_at(&self.files));
        if std::mem::replace(seen, times) != times {
            // A renewal may have replaced only one of the files so far.
            match read(&self.files) {
                Ok(renewed) => *acceptor = renewed,
                Err(error) => log::warn(format_args!("{error}; the earlier certificate stays in use")),
            }
        }
        acceptor.clone()
    }
}

fn read([certificate, key]: &[String; 2]) -> Result<TlsAcceptor> {
    let config = flott_io::tls::server_config(certificate, key);
    Ok(Arc::new(config.map_err(|why| Error::invalid(format_args!("cannot use the certificate: {why}")))?)
        .into())
}

fn changed_at(files: &[String; 2]) -> [Option<SystemTime>; 2] {
    files.each_ref().map(|file| std::fs::metadata(file).and_then(|file| file.modified()).ok())
}
