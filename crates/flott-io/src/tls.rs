//! Whose certificates a client accepts, and which one a server shows.
//!
//! Without a [`TrustStore`], a client trusts the system's authorities and those of `SSL_CERT_FILE`.

use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme};
use sha2::{Digest, Sha256};

use crate::access::{Purpose, check_path};

/// The only authorities to trust.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TrustStore(Vec<CertificateDer<'static>>);

impl TrustStore {
    /// Reads a PEM file. One without certificates gives an error of the kind `InvalidData`.
    pub fn read(path: &str) -> io::Result<Self> {
        check_path(path, Purpose::Data)?;
        certificates(path).map(Self)
    }

    /// These certificates, each in DER.
    pub fn of(certificates: impl IntoIterator<Item = Vec<u8>>) -> Self {
        Self(certificates.into_iter().map(CertificateDer::from).collect())
    }

    #[cfg(feature = "http")]
    pub(crate) fn apply(&self, client: reqwest::ClientBuilder) -> reqwest::ClientBuilder {
        let roots = self.0.iter().filter_map(|root| reqwest::Certificate::from_der(root).ok());
        roots.fold(client.tls_built_in_root_certs(false), reqwest::ClientBuilder::add_root_certificate)
    }
}

fn certificates(path: &str) -> io::Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(&std::fs::read(path)?).collect::<Result<Vec<_>, _>>();
    let none = || io::Error::new(io::ErrorKind::InvalidData, "it has no certificate");
    found.ok().filter(|found| !found.is_empty()).ok_or_else(none)
}

/// The certificates of the authorities that a client trusts.
pub fn authorities(store: Option<&TrustStore>) -> Vec<CertificateDer<'static>> {
    store.map_or_else(|| rustls_native_certs::load_native_certs().certs, |store| store.0.clone())
}

/// What a client checks of a server's certificate. Databases' drivers let their users choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ServerCheck {
    /// The connection is encrypted, with whoever answers.
    Nothing,
    /// That a trusted authority has signed it.
    Authority,
    /// That, and that it names the host.
    AuthorityAndName,
    /// That it names the host, and that it has this SHA-256 digest or was signed under one of its chain that has.
    Fingerprint([u8; 32]),
}

/// For a client that makes its own connections. `identity` has the files of its own certificate, in PEM, and of its key.
pub fn client_config(
    check: ServerCheck,
    store: Option<&TrustStore>,
    identity: Option<(&str, &str)>,
) -> io::Result<ClientConfig> {
    let (provider, mut roots) = (provider(), RootCertStore::empty());
    if matches!(check, ServerCheck::Authority | ServerCheck::AuthorityAndName) {
        roots.add_parsable_certificates(authorities(store));
    }
    let verifier = Verifier { check, roots, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder =
        builder.map_err(io::Error::other)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let Some((certificate, key)) = identity else { return Ok(builder.with_no_client_auth()) };
    [certificate, key].iter().try_for_each(|path| check_path(path, Purpose::Data))?;
    let (chain, secret) = read_identity(certificate, key)?;
    builder.with_client_auth_cert(chain, secret).map_err(|why| of_file(key, why))
}

/// For a server with these files of its certificate chain, in PEM, and of its key.
pub fn server_config(certificate: &str, key: &str) -> io::Result<ServerConfig> {
    let (chain, secret) = read_identity(certificate, key)?;
    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let builder = builder.map_err(io::Error::other)?.with_no_client_auth();
    builder.with_single_cert(chain, secret).map_err(|why| of_file(key, why))
}

#[expect(deprecated, reason = "the other provider is a long C build, and the HTTP client has this one")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn read_identity(
    certificate: &str,
    key: &str,
) -> io::Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
    let chain = certificates(certificate).map_err(|why| of_file(certificate, why))?;
    let bytes = std::fs::read(key).map_err(|why| of_file(key, why))?;
    let secret = PrivateKeyDer::from_pem_slice(&bytes).or_else(|_| PrivateKeyDer::try_from(bytes));
    Ok((chain, secret.map_err(|_| of_file(key, "it has no unencrypted key in PEM or DER"))?))
}

fn of_file(path: &str, why: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{path}: {why}"))
}

#[derive(Debug)]
struct Verifier {
    check: ServerCheck,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.check == ServerCheck::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(certificate)?;
        let verify = |roots: &RootCertStore| {
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, self.algorithms.all)
        };
        match self.check {
            ServerCheck::Fingerprint(digest) if Sha256::digest(certificate)[..] == digest => {}
            ServerCheck::Fingerprint(digest) => {
                // Anyone can show the authority's certificate, so its signature is checked too.
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(
                    chain.iter().filter(|it| Sha256::digest(it)[..] == digest).cloned(),
                );
                verify(&roots)?;
            }
            _ => verify(&self.roots)?,
        }
        if self.check != ServerCheck::Authority {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
