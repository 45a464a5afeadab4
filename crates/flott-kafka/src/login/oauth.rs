//! The options of the login handlers for OAUTHBEARER: Kafka's two, and Strimzi's.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use flott_io::Secret;
use flott_io::access::{Purpose, check_path};
use flott_runtime::{Error, Result};
use serde_json::{Map, Value};
use url::{Url, form_urlencoded};

use super::bearer::{BearerLogin, TokenSource};
use super::token_endpoint::{EndpointTrust, TokenEndpoint};
use super::{LOGIN_HANDLER, jwt, missing};
use crate::properties::jaas::{self, JaasEntry};
use crate::properties::{Given, in_lines, unsupported};
use crate::stores::StoreFile;

pub(super) const KAFKA_HANDLER: &str = "OAuthBearerLoginCallbackHandler";
pub(super) const STRIMZI_HANDLER: &str = "JaasClientOauthLoginCallbackHandler";
pub(super) const UNSECURED_HANDLER: &str = "OAuthBearerUnsecuredLoginCallbackHandler";

const URL: &str = "sasl.oauthbearer.token.endpoint.url";
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Whoever replaces a token's file may also revoke the old token.
const FILE_INTERVAL: Duration = Duration::from_secs(60);

/// The starts of the names after `sasl.oauthbearer.` that are honoured, or that concern only brokers.
const KNOWN: [&str; 11] = [
    "allow.unverified.",
    "client.credentials.client.",
    "clock.skew.seconds",
    "expected.",
    "header.urlencode",
    "jwks.",
    "jwt.retriever.class",
    "jwt.validator.class",
    "scope",
    "sub.claim.name",
    "token.endpoint.url",
];

pub(super) fn login(handler: Option<&str>, own: &mut Given, entry: &JaasEntry) -> Result<BearerLogin> {
    let is_known = |name: &str| KNOWN.iter().any(|start| name.starts_with(start));
    if let Some(key) =
        own.keys().find(|key| key.strip_prefix("sasl.oauthbearer.").is_some_and(|name| !is_known(name)))
    {
        return Err(unsupported(key, "a token comes from a client's id and secret, or from a file"));
    }
    match handler {
        Some(STRIMZI_HANDLER) => BearerLogin::new(strimzi(entry)?, entry.under("oauth.sasl.extension.")),
        Some(KAFKA_HANDLER) => BearerLogin::new(kafka(own, entry)?, entry.under("extension_")),
        _ => BearerLogin::new(unsecured(entry)?, entry.under("unsecuredLoginExtension_")),
    }
}

fn kafka(own: &mut Given, entry: &JaasEntry) -> Result<TokenSource> {
    let url =
        own.get(URL).ok_or_else(|| Error::invalid(format_args!("OAuth needs the Kafka property '{URL}'")))?;
    let url = parse_url(url, &format!("the Kafka property '{URL}'"))?;
    if url.scheme() == "file" {
        let not_local =
            |()| Error::invalid(format_args!("the Kafka property '{URL}' must name a local file"));
        return from_file(url.to_file_path().map_err(not_local)?, None);
    }
    entry.refuse(&["ssl.keystore."])?;
    let is_encoded = own.parsed("sasl.oauthbearer.header.urlencode", "'true' or 'false'")?.unwrap_or(false);
    let either = |key: &str, option: &str| {
        let value = own.get(&format!("sasl.oauthbearer.{key}")).or(entry.get(option));
        value.map(str::trim).filter(|value| !value.is_empty())
    };
    let credential = |key: &str, option: &str| {
        let key = format!("client.credentials.client.{key}");
        let value = either(&key, option);
        let value =
            value.ok_or_else(|| missing(&format!("OAuth needs 'sasl.oauthbearer.{key}', or {option}")))?;
        Ok::<String, Error>(match is_encoded {
            true => form_urlencoded::byte_serialize(value.as_bytes()).collect(),
            false => value.to_owned(),
        })
    };
    let form = [("grant_type", Some("client_credentials")), ("scope", either("scope", "scope"))];
    let endpoint = TokenEndpoint {
        url,
        client: Some((credential("id", "clientId")?, credential("secret", "clientSecret")?.into())),
        form: present(form),
        trust: trust(entry, "ssl.truststore."),
        connect_timeout: own.millis("sasl.login.connect.timeout.ms")?,
        read_timeout: own.millis("sasl.login.read.timeout.ms")?,
        longest_lifetime: None,
    };
    Ok(Box::new(move || endpoint.fetch()))
}

fn strimzi(entry: &JaasEntry) -> Result<TokenSource> {
    entry.refuse(&["oauth.client.assertion", "oauth.refresh.token.location", "oauth.ssl.keystore."])?;
    let seconds = |name| Ok::<_, Error>(seconds(entry, name)?.map(|count| Duration::from_secs(count.into())));
    let longest_lifetime = seconds("oauth.max.token.expiry.seconds")?;
    if let Some(path) = entry.get("oauth.access.token.location") {
        return from_file(path.into(), longest_lifetime);
    }
    if let Some(token) = entry.get("oauth.access.token").map(Secret::<String>::from) {
        return Ok(Box::new(move || jwt::lease(token.expose(), longest_lifetime)));
    }
    let required = |name| entry.get(name).ok_or_else(|| missing(&format!("OAuth needs {name}")));
    let (id, secret) = (required("oauth.client.id")?, entry.get("oauth.client.secret"));
    let mut form = match (entry.get("oauth.refresh.token"), entry.get("oauth.password.grant.username")) {
        (Some(token), _) => vec![("grant_type", Some("refresh_token")), ("refresh_token", Some(token))],
        (None, Some(user)) => {
            let password = required("oauth.password.grant.password")?;
            vec![("grant_type", Some("password")), ("username", Some(user)), ("password", Some(password))]
        }
        (None, None) => {
            required("oauth.client.secret")?;
            vec![(
                "grant_type",
                entry.get("oauth.client.credentials.grant.type").or(Some("client_credentials")),
            )]
        }
    };
    form.extend([
        ("client_id", secret.is_none().then_some(id)),
        ("scope", entry.get("oauth.scope")),
        ("audience", entry.get("oauth.audience")),
    ]);
    let endpoint = TokenEndpoint {
        url: parse_url(required("oauth.token.endpoint.uri")?, "oauth.token.endpoint.uri")?,
        client: secret.map(|secret| (id.to_owned(), secret.into())),
        form: present(form),
        trust: trust(entry, "oauth.ssl.truststore."),
        connect_timeout: seconds("oauth.connect.timeout.seconds")?,
        read_timeout: seconds("oauth.read.timeout.seconds")?,
        longest_lifetime,
    };
    Ok(Box::new(move || endpoint.fetch()))
}

fn unsecured(entry: &JaasEntry) -> Result<TokenSource> {
    let mut claims = Map::new();
    claims
        .extend(entry.under("unsecuredLoginStringClaim_").map(|(name, text)| (name.to_owned(), text.into())));
    for (name, text) in entry.under("unsecuredLoginNumberClaim_") {
        let number =
            text.parse::<f64>().map_err(|_| no_number(&format!("unsecuredLoginNumberClaim_{name}")))?;
        claims.insert(name.to_owned(), number.into());
    }
    for (name, text) in entry.under("unsecuredLoginListClaim_") {
        // The first character sets the items apart.
        let items = text.chars().next().into_iter().flat_map(|delimiter| text.split(delimiter).skip(1));
        claims.insert(name.to_owned(), items.collect::<Value>());
    }
    let principal = entry.get("unsecuredLoginPrincipalClaimName").unwrap_or("sub");
    if !claims.contains_key(principal) {
        let need = format!("OAUTHBEARER needs '{LOGIN_HANDLER}', or unsecuredLoginStringClaim_{principal}");
        return Err(missing(&need));
    }
    let lifetime = seconds(entry, "unsecuredLoginLifetimeSeconds")?.unwrap_or(3600);
    Ok(Box::new(move || jwt::lease(&jwt::unsecured(claims.clone(), lifetime), None)))
}

fn from_file(path: PathBuf, longest_lifetime: Option<Duration>) -> Result<TokenSource> {
    check_path(&path, Purpose::Data).map_err(Error::invalid)?;
    Ok(Box::new(move || {
        let mut text = String::new();
        let read = check_path(&path, Purpose::Data)
            .and_then(|()| File::open(&path)?.take(MAX_FILE_BYTES).read_to_string(&mut text));
        let lease = read.map_err(Error::invalid).and_then(|_| jwt::lease(text.trim(), longest_lifetime));
        let lease = lease
            .map_err(|error| error.context(format_args!("cannot get a token from {}", path.display())))?;
        Ok(lease.renewed_within(FILE_INTERVAL))
    }))
}

/// The error does not show it, since it may have a login.
fn parse_url(text: &str, name: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "file"));
    url.ok_or_else(|| {
        Error::invalid(format_args!("{name} must be a URL that starts with https:, http: or file:"))
    })
}

fn trust(entry: &JaasEntry, start: &str) -> EndpointTrust {
    let get = |name: &str| entry.get(&format!("{start}{name}")).filter(|value| !value.is_empty());
    match (get("certificates"), get("location")) {
        (Some(pem), _) => EndpointTrust::Pem(in_lines(pem)),
        (None, Some(path)) => EndpointTrust::Store(StoreFile {
            path: path.to_owned(),
            password: get("password").map(Secret::from),
        }),
        (None, None) => EndpointTrust::System,
    }
}

fn present<'a>(
    fields: impl IntoIterator<Item = (&'static str, Option<&'a str>)>,
) -> Secret<Vec<(&'static str, String)>> {
    Vec::from_iter(fields.into_iter().filter_map(|(name, value)| Some((name, value?.to_owned())))).into()
}

fn seconds(entry: &JaasEntry, name: &str) -> Result<Option<u32>> {
    let parse =
        |text: &str| text.trim().parse().ok().filter(|count| *count > 0).ok_or_else(|| no_number(name));
    entry.get(name).map(parse).transpose()
}

fn no_number(name: &str) -> Error {
    Error::invalid(format_args!("{name} in the Kafka property '{}' is not a valid number", jaas::KEY))
}
