//! A client of Confluent's Schema Registry.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use flott_io::http::{self, ClientOptions};
use flott_io::tls::TrustStore;
use flott_io::{RetryPolicy, Secret, reactor};
use flott_runtime::{Error, Result, lock};
use percent_encoding::percent_decode_str;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, StatusCode, Url};
use serde_json::{Value, json};

use flott_table::TableOptions;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// For how long a registry that is down is tried again.
const PATIENCE: Duration = Duration::from_secs(15);
/// A secondary registry learns of a new schema late. "Not found" is believed once it has been said for this long.
const LAG: Duration = Duration::from_secs(10);
/// The same, while other ids are missing too. Each of many bad records may name another.
const LAG_AMONG_BAD_RECORDS: Duration = Duration::from_secs(1);
/// For how long an id counts as missing, so that its records ask the registry but do not wait for it.
const MISSING_PERIOD: Duration = Duration::from_secs(60);
/// Between two requests for the same thing.
const PAUSE: Duration = Duration::from_millis(200);
const MAX_REPLY_BYTES: usize = 16 << 20;
/// How many schemas one may refer to, directly or not, and through how many others.
const MAX_REFERENCES: usize = 1000;
const MAX_REFERENCE_DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SchemaType {
    Avro,
    Protobuf,
    Json,
}

impl SchemaType {
    /// The registry's name for it.
    fn name(self) -> &'static str {
        match self {
            Self::Avro => "AVRO",
            Self::Protobuf => "PROTOBUF",
            Self::Json => "JSON",
        }
    }

    /// The format that reads its records.
    pub(super) fn format(self) -> String {
        format!("{}-confluent", self.name().to_lowercase())
    }
}

pub(crate) struct RegisteredSchema {
    pub(crate) ty: SchemaType,
    pub(crate) text: String,
    /// Those that it refers to, directly or not, each after those that it refers to itself.
    pub(crate) references: Vec<Reference>,
}

impl RegisteredSchema {
    pub(crate) fn new(ty: SchemaType, text: String) -> Self {
        Self { ty, text, references: Vec::new() }
    }
}

/// A version of a subject, which another schema refers to.
pub(crate) struct Reference {
    /// What that schema calls it: an Avro type, a Protobuf import, or the target of a `$ref`.
    pub(crate) name: String,
    pub(crate) text: String,
    subject: String,
    version: i64,
    /// Whether the outermost schema names it.
    is_direct: bool,
}

enum Credentials {
    None,
    Basic(String, Secret),
    Bearer(Secret),
}

pub(crate) struct Registry {
    /// Without their user and password, so that errors can show them.
    urls: Vec<Url>,
    credentials: Credentials,
    /// A PEM file.
    trusted: Option<String>,
    cache: Mutex<SchemaCache>,
}

#[derive(Default)]
struct SchemaCache {
    schemas: HashMap<u32, Arc<RegisteredSchema>>,
    /// When each id was last not found.
    missing: HashMap<u32, Instant>,
}

impl Registry {
    pub(super) fn from_options(options: &TableOptions, prefix: &str) -> Result<Self> {
        let get = |name: &str| options.get(&format!("{prefix}{name}"));
        let refuse =
            |name: &str, why: &str| Error::invalid(format_args!("the option '{prefix}{name}' {why}"));
        let urls = match get("schema-registry.url") {
            Some(urls) => get("url").unwrap_or(urls),
            None => options.required(&format!("{prefix}url"))?,
        };
        let parse =
            |url: &str| Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let urls: Option<Vec<_>> = urls.split(',').map(parse).collect();
        let mut urls = urls.ok_or_else(|| refuse("url", "must be a URL such as 'http://localhost:8081'"))?;

        let unescape = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut credentials = Credentials::None;
        for url in urls.iter_mut().filter(|url| !url.username().is_empty() || url.password().is_some()) {
            credentials =
                Credentials::Basic(unescape(url.username()), unescape(url.password().unwrap_or("")).into());
            let _ = (url.set_username(""), url.set_password(None));
        }
        let sources = [("USER_INFO", ()), ("URL", ())];
        options.choice(&format!("{prefix}basic-auth.credentials-source"), &sources)?;
        options.choice(&format!("{prefix}bearer-auth.credentials-source"), &[("STATIC_TOKEN", ())])?;
        if let Some(info) = get("basic-auth.user-info") {
            let (user, password) = info
                .split_once(':')
                .ok_or_else(|| refuse("basic-auth.user-info", "must be 'USER:PASSWORD'"))?;
            credentials = Credentials::Basic(user.to_owned(), password.into());
        }
        if let Some(token) = get("bearer-auth.token") {
            credentials = Credentials::Bearer(token.into());
        }

        let passed_on = format!("{prefix}properties");
        let keystore = format!("{prefix}ssl.keystore.");
        if let Some(key) = options.keys_under(&passed_on).chain(options.keys_under(&keystore)).next() {
            return Err(Error::unsupported(format_args!("the option '{key}' is not supported")));
        }
        get("ssl.truststore.password");
        let trusted = get("ssl.truststore.location").map(str::to_owned);
        Ok(Self { urls, credentials, trusted, cache: Mutex::default() })
    }

    /// The schema with this id, unless the registry goes on saying that there is none.
    pub(super) fn schema(&self, id: u32) -> Result<Option<Arc<RegisteredSchema>>> {
        let mut cache = lock(&self.cache);
        if let Some(known) = cache.schemas.get(&id) {
            return Ok(Some(Arc::clone(known)));
        }
        cache.missing.retain(|_, asked| asked.elapsed() < MISSING_PERIOD);
        let lag = match cache.missing.get(&id) {
            Some(asked) if asked.elapsed() < PAUSE => return Ok(None),
            Some(_) => Duration::ZERO,
            None if cache.missing.is_empty() => LAG,
            None => LAG_AMONG_BAD_RECORDS,
        };
        let (status, reply) = self.ask(&["schemas", "ids", &id.to_string()], None, lag)?;
        match reply["schema"].as_str() {
            Some(text) if status.is_success() => {
                let named = reply["schemaType"].as_str().unwrap_or("AVRO");
                let types = [SchemaType::Avro, SchemaType::Protobuf, SchemaType::Json];
                let ty = types.into_iter().find(|ty| ty.name() == named).ok_or_else(|| {
                    Error::unsupported(format_args!("schema {id} has the unknown type '{named}'"))
                })?;
                let mut schema = RegisteredSchema::new(ty, text.to_owned());
                self.add_references(&reply, &mut schema.references, 1)
                    .map_err(|error| error.context(format_args!("schema {id}")))?;
                cache.missing.remove(&id);
                Ok(Some(Arc::clone(cache.schemas.entry(id).or_insert(Arc::new(schema)))))
            }
            _ if is_not_found(&reply) => {
                cache.missing.insert(id, Instant::now());
                Ok(None)
            }
            _ => Err(self.refusal(&format!("give schema {id}"), status, &reply)),
        }
    }

    /// The latest versions of the subjects with these names, as the references of a new schema.
    #[cfg(feature = "protobuf")]
    pub(crate) fn latest(&self, names: &[String]) -> Result<Vec<Reference>> {
        let mut references = Vec::new();
        names.iter().try_for_each(|name| self.add_reference(name, name, None, &mut references, 1))?;
        Ok(references)
    }

    /// Fetches what the schema in `reply` refers to.
    fn add_references(&self, reply: &Value, found: &mut Vec<Reference>, depth: usize) -> Result<()> {
        for listed in reply["references"].as_array().into_iter().flatten() {
            let (Some(name), Some(subject), Some(version)) =
                (listed["name"].as_str(), listed["subject"].as_str(), listed["version"].as_i64())
            else {
                return Err(Error::invalid("a reference lacks its name, its subject or its version"));
            };
            // The version -1 is the latest.
            self.add_reference(name, subject, Some(version).filter(|&it| it >= 0), found, depth)?;
        }
        Ok(())
    }

    fn add_reference(
        &self,
        name: &str,
        subject: &str,
        version: Option<i64>,
        found: &mut Vec<Reference>,
        depth: usize,
    ) -> Result<()> {
        // As in Confluent's client, a name that two schemas use means what the first meant by it.
        if let Some(known) = found.iter_mut().find(|known| known.name == name) {
            known.is_direct |= depth == 1;
            return Ok(());
        }
        if depth > MAX_REFERENCE_DEPTH || found.len() >= MAX_REFERENCES {
            return Err(Error::invalid(format_args!(
                "its references go round in a circle, or are over {MAX_REFERENCES} in number or {MAX_REFERENCE_DEPTH} deep"
            )));
        }
        let wanted = version.map_or("latest".to_owned(), |version| version.to_string());
        let (status, reply) = self.ask(&["subjects", subject, "versions", &wanted], None, Duration::ZERO)?;
        let (Some(text), Some(version)) = (reply["schema"].as_str(), version.or(reply["version"].as_i64()))
        else {
            return Err(self.refusal(
                &format!("give version {wanted} of the subject '{subject}'"),
                status,
                &reply,
            ));
        };
        self.add_references(&reply, found, depth + 1)?;
        let (name, text, subject) = (name.to_owned(), text.to_owned(), subject.to_owned());
        found.push(Reference { name, text, subject, version, is_direct: depth == 1 });
        Ok(())
    }

    /// The id of `schema`, which becomes a version of `subject` unless it is one.
    pub(super) fn register(&self, subject: &str, schema: &RegisteredSchema) -> Result<u32> {
        let mut request = json!({ "schema": schema.text });
        // Registries that know only Avro refuse these members.
        if schema.ty != SchemaType::Avro {
            let direct = schema.references.iter().filter(|it| it.is_direct);
            request["schemaType"] = schema.ty.name().into();
            request["references"] = direct
                .map(|it| json!({ "name": it.name, "subject": it.subject, "version": it.version }))
                .collect();
        }
        let (status, reply) = self.ask(&["subjects", subject, "versions"], Some(request), Duration::ZERO)?;
        let id = reply["id"].as_u64().and_then(|id| id.try_into().ok()).filter(|_| status.is_success());
        id.ok_or_else(|| {
            self.refusal(&format!("take the schema for the subject '{subject}'"), status, &reply)
        })
    }

    fn refusal(&self, what: &str, status: StatusCode, reply: &Value) -> Error {
        let said = reply["message"].as_str().map(|message| format!(": {message}")).unwrap_or_default();
        Error::invalid(format_args!(
            "the schema registry at {} did not {what} ({status}){said}",
            self.urls[0]
        ))
    }

    /// The first reply that is not the server's own failure, nor "schema not found" before `lag` has passed.
    fn ask(&self, path: &[&str], body: Option<Value>, lag: Duration) -> Result<(StatusCode, Value)> {
        let (client, retries) = (self.client()?, RetryPolicy::fixed(PAUSE));
        let (mut while_down, mut while_behind) =
            (retries.within(PATIENCE).pauses(), retries.within(lag).pauses());
        loop {
            let (mut failures, mut not_found) = (Vec::new(), None);
            for url in &self.urls {
                match reactor::block_on(self.request(&client, url.clone(), path, body.as_ref())) {
                    Ok(reply) if is_not_found(&reply.1) => not_found = Some(reply),
                    Ok(reply) => return Ok(reply),
                    Err(why) => failures.push(format!("{url}: {why}")),
                }
            }
            match if not_found.is_some() { while_behind.next() } else { while_down.next() } {
                Some(pause) => std::thread::sleep(pause),
                None => {
                    return not_found
                        .ok_or_else(|| Error::io("cannot reach the schema registry", failures.join("; ")));
                }
            }
        }
    }

    fn client(&self) -> Result<Client> {
        let read = |path: &String| {
            TrustStore::read(path).map_err(|cause| match cause.kind() {
                std::io::ErrorKind::InvalidData => {
                    Error::unsupported(format_args!("the trust store {path} must be a PEM file"))
                }
                _ => Error::io(format_args!("cannot read {path}"), cause),
            })
        };
        let options = ClientOptions {
            trust_store: self.trusted.as_ref().map(read).transpose()?,
            ..ClientOptions::default()
        };
        options.client().map_err(|cause| Error::io("cannot start an HTTP client", cause))
    }

    async fn request(
        &self,
        client: &Client,
        mut url: Url,
        path: &[&str],
        body: Option<&Value>,
    ) -> Result<(StatusCode, Value), String> {
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let request = match body {
            Some(body) => client
                .post(url)
                .header(CONTENT_TYPE, "application/vnd.schemaregistry.v1+json")
                .body(body.to_string()),
            None => client.get(url),
        };
        let request = match &self.credentials {
            Credentials::None => request,
            Credentials::Basic(user, password) => request.basic_auth(user, Some(password.expose())),
            Credentials::Bearer(token) => request.bearer_auth(token.expose()),
        };
        let mut response = request.timeout(REQUEST_TIMEOUT).send().await.map_err(http::reason)?;
        let (status, mut reply) = (response.status(), Vec::new());
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            return Err(status.to_string());
        }
        while let Some(chunk) = response.chunk().await.map_err(http::reason)? {
            reply.extend_from_slice(&chunk);
            if reply.len() > MAX_REPLY_BYTES {
                return Err(format!("its reply is longer than {MAX_REPLY_BYTES} bytes"));
            }
        }
        Ok((status, serde_json::from_slice(&reply).unwrap_or_default()))
    }
}

/// Any other 404 is a wrong URL, which must not turn every record into a dead letter.
fn is_not_found(reply: &Value) -> bool {
    reply["error_code"] == 40403
}
