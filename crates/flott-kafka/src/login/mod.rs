//! SASL logins, from the properties and the JAAS options that Java's client takes.
//!
//! librdkafka speaks each mechanism. A password is all that it needs for PLAIN and SCRAM. For OAUTHBEARER, which MSK's
//! IAM uses too, flott gets the token, and for GSSAPI the ticket. The clients of one source or sink share these. The
//! first is fetched when a client is made, so that a wrong secret is an error at once, and with its own cause.

mod bearer;
mod jwt;
#[cfg(feature = "kerberos")]
mod kerberos;
mod lease;
#[cfg(feature = "msk")]
mod msk;
mod oauth;
mod token_endpoint;

use std::sync::Arc;

use flott_runtime::{Error, Result, Settings};
use rdkafka::bindings::rd_kafka_t;

use self::bearer::BearerLogin;
pub(crate) use self::bearer::TokenRenewal;
use crate::properties::jaas::{self, JaasEntry, simple_name};
use crate::properties::{Given, unsupported, wrong};

const KERBEROS_SETTINGS: &str = "security.kerberos.";
const LOGIN_HANDLER: &str = "sasl.login.callback.handler.class";

/// Each mechanism, and its login modules.
const MECHANISMS: [(&str, &[&str]); 6] = [
    ("PLAIN", &["PlainLoginModule", "ScramLoginModule"]),
    ("SCRAM-SHA-256", &["ScramLoginModule", "PlainLoginModule"]),
    ("SCRAM-SHA-512", &["ScramLoginModule", "PlainLoginModule"]),
    ("OAUTHBEARER", &["OAuthBearerLoginModule"]),
    ("AWS_MSK_IAM", &["IAMLoginModule"]),
    ("GSSAPI", &["Krb5LoginModule"]),
];

/// The classes whose work flott does, for each property that names one.
const CLASSES: [(&str, &[&str]); 5] = [
    (
        "sasl.client.callback.handler.class",
        &[
            "IAMClientCallbackHandler",
            "IAMOAuthBearerLoginCallbackHandler",
            "KerberosClientCallbackHandler",
            "OAuthBearerSaslClientCallbackHandler",
            "SaslClientCallbackHandler",
        ],
    ),
    ("sasl.login.class", &["DefaultLogin", "KerberosLogin", "OAuthBearerRefreshingLogin"]),
    (LOGIN_HANDLER, &[oauth::KAFKA_HANDLER, oauth::STRIMZI_HANDLER, oauth::UNSECURED_HANDLER, MSK_HANDLER]),
    (
        "sasl.oauthbearer.jwt.retriever.class",
        &["ClientCredentialsJwtRetriever", "DefaultJwtRetriever", "FileJwtRetriever"],
    ),
    ("sasl.oauthbearer.jwt.validator.class", &["ClientJwtValidator", "DefaultJwtValidator"]),
];
const MSK_HANDLER: &str = "IAMOAuthBearerLoginCallbackHandler";

/// Flink's settings for Kerberos, which count as properties of each client.
pub(crate) fn kerberos_settings(settings: &Settings) -> impl Iterator<Item = (&str, &str)> {
    settings.iter().filter(|(key, _)| key.starts_with(KERBEROS_SETTINGS))
}

pub(crate) enum Login {
    /// None, or one that librdkafka's properties describe in full.
    Native,
    Bearer(Arc<BearerLogin>),
    #[cfg(feature = "kerberos")]
    Kerberos(Arc<kerberos::KerberosLogin>),
}

impl Login {
    /// Replaces Java's properties with librdkafka's. It does no I/O.
    pub(crate) fn translate(given: &mut Given) -> Result<Self> {
        // No `sasl.kerberos.kinit.cmd` must reach librdkafka, which would hand it to a shell.
        let starts = [
            "sasl.client.",
            "sasl.jaas.",
            "sasl.kerberos.",
            "sasl.login.",
            "sasl.oauthbearer.",
            KERBEROS_SETTINGS,
        ];
        let mut own = given.split_off(|key| starts.iter().any(|start| key.starts_with(start)));
        let mechanism = given.take("sasl.mechanism").unwrap_or("GSSAPI".to_owned()).to_uppercase();
        if !given.get("security.protocol").is_some_and(|protocol| protocol.to_uppercase().starts_with("SASL"))
        {
            return Ok(Self::Native);
        }
        let entry = own.take(jaas::KEY).map(|config| JaasEntry::parse(&config)).transpose()?;
        check_classes(&mechanism, entry.as_ref(), &own)?;
        let handler = own.take(LOGIN_HANDLER).filter(|class| !class.is_empty());
        let handler = handler.as_deref().map(simple_name);
        given.put("sasl.mechanism", if mechanism == "AWS_MSK_IAM" { "OAUTHBEARER" } else { &mechanism });
        let bearer = match (mechanism.as_str(), handler) {
            ("GSSAPI", _) => return Self::kerberos(given, &own, entry.as_ref()),
            ("AWS_MSK_IAM", _) | ("OAUTHBEARER", Some(MSK_HANDLER)) => {
                msk(given, &entry.unwrap_or_default())?
            }
            ("OAUTHBEARER", _) => oauth::login(handler, &mut own, &entry.unwrap_or_default())?,
            _ => return password(given, &entry.unwrap_or_default()).map(|()| Self::Native),
        };
        Ok(Self::Bearer(Arc::new(bearer)))
    }

    #[cfg(feature = "kerberos")]
    fn kerberos(given: &mut Given, own: &Given, entry: Option<&JaasEntry>) -> Result<Self> {
        kerberos::KerberosLogin::translate(given, own, entry).map(Self::Kerberos)
    }

    #[cfg(not(feature = "kerberos"))]
    fn kerberos(_: &mut Given, _: &Given, _: Option<&JaasEntry>) -> Result<Self> {
        Err(unsupported("sasl.mechanism", "'GSSAPI', its default, needs a build with the feature `kerberos`"))
    }

    /// Before any client is made.
    pub(crate) fn prepare(&self) -> Result<()> {
        #[cfg(feature = "kerberos")]
        kerberos::install();
        match self {
            Self::Native => Ok(()),
            Self::Bearer(login) => login.token().map(drop),
            #[cfg(feature = "kerberos")]
            Self::Kerberos(login) => login.ticket().map(drop),
        }
    }

    /// Gives a new client its token, if it needs one.
    ///
    /// # Safety
    /// The client must outlive what is returned.
    pub(crate) unsafe fn attach(&self, client: *mut rd_kafka_t) -> Result<Option<TokenRenewal>> {
        let Self::Bearer(login) = self else { return Ok(None) };
        // SAFETY: the caller's promise.
        unsafe { TokenRenewal::start(Arc::clone(login), client) }.map(Some)
    }
}

fn check_classes(mechanism: &str, entry: Option<&JaasEntry>, own: &Given) -> Result<()> {
    let Some((_, modules)) = MECHANISMS.iter().find(|(name, _)| *name == mechanism) else {
        let names = MECHANISMS.map(|(name, _)| name).join("', '");
        return Err(wrong("sasl.mechanism", &format!("one of '{names}'"), mechanism));
    };
    if entry.is_some_and(|entry| !modules.contains(&entry.module.as_str())) {
        let why = format!("where 'sasl.mechanism' is '{mechanism}', its module must be {}", modules[0]);
        return Err(unsupported(jaas::KEY, &why));
    }
    for (key, known) in CLASSES {
        if let Some(class) =
            own.get(key).filter(|class| !class.is_empty() && !known.contains(&simple_name(class)))
        {
            return Err(unsupported(
                key,
                &format!("flott cannot run {class}, and knows {}", known.join(", ")),
            ));
        }
    }
    Ok(())
}

fn password(given: &mut Given, entry: &JaasEntry) -> Result<()> {
    if entry.is_true("tokenauth") {
        return Err(unsupported(jaas::KEY, "it asks for a delegation token"));
    }
    for (option, key) in [("username", "sasl.username"), ("password", "sasl.password")] {
        match entry.get(option) {
            Some(value) => given.put(key, value),
            None if given.get(key).is_some() => {}
            None => return Err(missing(&format!("SASL needs a {option}"))),
        }
    }
    Ok(())
}

/// The error for an option that the JAAS entry lacks.
fn missing(need: &str) -> Error {
    Error::invalid(format_args!("{need} in the Kafka property '{}'", jaas::KEY))
}

#[cfg(feature = "msk")]
fn msk(given: &Given, entry: &JaasEntry) -> Result<BearerLogin> {
    msk::login(given.get("bootstrap.servers").unwrap_or_default(), entry)
}

#[cfg(not(feature = "msk"))]
fn msk(_: &Given, _: &JaasEntry) -> Result<BearerLogin> {
    Err(unsupported("sasl.mechanism", "MSK's IAM needs a build with the feature `msk`"))
}
