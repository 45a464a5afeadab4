//! S3's options under one name each, however Flink, Hadoop, Presto, Iceberg or the environment spell them.
//!
//! Options come in layers: the environment, Hadoop's files, the job's settings, and then a catalog's and a table's. The layers
//! are kept apart, so that options which belong together, such as a key and its secret, come from one.

use std::collections::BTreeMap;
use std::time::Duration;

use flott_runtime::parse_duration;

use crate::fs::options::{Layer, StoreOptions, hadoop_name};
use crate::{Error, Result};

const S3_PREFIXES: [&str; 4] = ["s3.", "s3a.", "fs.s3a.", "presto.s3."];
/// Iceberg's options for all of AWS's services.
const CLIENT_PREFIXES: [&str; 2] = ["client.", "http-client."];

/// Each name that flott uses, and the others for the same. Dashes count as dots.
const ALIASES: &[(&str, &[&str])] = &[
    ("access.key", &["access.key.id"]),
    ("secret.key", &["secret.access.key"]),
    ("credentials.provider", &["aws.credentials.provider", "client.credentials.provider"]),
    ("profile", &["auth.profile.name", "client.profile", "client.profile.name"]),
    ("role.arn", &["assumed.role.arn", "assume.role.arn", "client.assume.role.arn", "iam.role"]),
    ("role.duration", &["assumed.role.session.duration", "client.assume.role.timeout.sec"]),
    ("role.external.id", &["assumed.role.external.id", "client.assume.role.external.id", "external.id"]),
    ("role.region", &["assumed.role.sts.endpoint.region", "client.assume.role.region"]),
    ("role.session.name", &["assumed.role.session.name", "client.assume.role.session.name"]),
    ("region", &["endpoint.region", "client.region"]),
    ("ssl.enabled", &["connection.ssl.enabled"]),
    ("sse.type", &["encryption.algorithm", "server.side.encryption.algorithm"]),
    ("sse.key", &["encryption.key", "server.side.encryption.key", "sse.kms.key.id"]),
    ("acl", &["acl.default", "upload.acl.type"]),
    ("storage.class", &["write.storage.class", "create.storage.class"]),
    ("proxy.endpoint", &["http.client.proxy.endpoint"]),
    ("retry.limit", &["retry.num.retries"]),
    (
        "socket.timeout",
        &[
            "connection.timeout",
            "http.client.apache.socket.timeout.ms",
            "http.client.urlconnection.socket.timeout.ms",
        ],
    ),
];

/// Of two variables for one option, the later wins.
const VARIABLES: &[(&str, &str)] = &[
    ("AWS_ACCESS_KEY_ID", "access.key"),
    ("AWS_SECRET_ACCESS_KEY", "secret.key"),
    ("AWS_SESSION_TOKEN", "session.token"),
    ("AWS_SKIP_SIGNATURE", "skip.signature"),
    ("AWS_DEFAULT_REGION", "region"),
    ("AWS_REGION", "region"),
    ("AWS_ENDPOINT", "endpoint"),
    ("AWS_ENDPOINT_URL", "endpoint"),
    ("AWS_ENDPOINT_URL_S3", "endpoint"),
    ("AWS_PROXY_URL", "proxy.endpoint"),
    ("AWS_REQUEST_PAYER", "requester.pays.enabled"),
    ("AWS_SERVER_SIDE_ENCRYPTION", "sse.type"),
    ("AWS_SSE_KMS_KEY_ID", "sse.key"),
    ("AWS_SSE_CUSTOMER_KEY_BASE64", "sse.key"),
    ("AWS_CHECKSUM_ALGORITHM", "create.checksum.algorithm"),
];

/// The starts of options that would change who asks, where a request goes or how an object is kept, and what to
/// say of each. They are harmless if `false`.
const UNSUPPORTED: &[(&[&str], &str)] = &[
    (&["auth.profile.file"], "give the file as AWS_SHARED_CREDENTIALS_FILE"),
    (
        &["access.grants.enabled", "delegation.token.binding", "security.credential.provider.path"],
        "give the keys themselves",
    ),
    (&["access.points.", "accesspoint."], "use the access point's alias as the bucket"),
    (
        &["kms.key.id", "encryption.materials.provider"],
        "flott does not encrypt on the client; see 's3.sse.type'",
    ),
    (&["endpoint.fips"], "give the FIPS address as 's3.endpoint'"),
    (&["custom.signers", "signer.class", "client.factory"], "flott cannot run Java classes"),
    (&["write.table.tag.enabled", "write.namespace.tag.enabled"], "give the tags as 's3.write.tags.NAME'"),
    (&["delete.tags.", "create.header."], "remove it"),
];

/// No option that starts like this is passed over, so a misspelt one cannot leave objects unprotected.
const PROTECTIONS: [&str; 4] = ["sse.", "encryption.", "server.side.encryption", "acl."];
const KNOWN_PROTECTIONS: [&str; 4] = ["sse.type", "sse.key", "sse.md5", "sse.enabled"];

/// One option that has a value.
pub(super) struct S3Option {
    /// As it was written.
    pub(super) key: String,
    pub(super) value: String,
    pub(super) is_catalogs: bool,
}

pub(super) type OptionLayer = BTreeMap<String, S3Option>;

/// The options that hold for one bucket, strongest layer first.
pub(super) struct BucketOptions(pub(super) Vec<OptionLayer>);

impl BucketOptions {
    pub(super) fn of_bucket(options: &StoreOptions, bucket: &str) -> Result<Self> {
        // Hadoop's `fs.s3a.bucket.NAME.*` win over the same for all buckets.
        let mut files = options.hadoop_files().map_err(Error::Invalid)?;
        files.retain(|key, value| key.starts_with("fs.s3a.") && !value.is_empty());
        Ok(Self::new(options, &files, &[&format!("bucket.{bucket}."), ""], |_| true))
    }

    /// Those for all of AWS's services.
    pub(super) fn of_clients(options: &StoreOptions) -> Self {
        Self::new(options, &Layer::new(), &[""], |key| key.starts_with("client."))
    }

    fn new(options: &StoreOptions, files: &Layer, scopes: &[&str], counts: impl Fn(&str) -> bool) -> Self {
        let mut layers = Vec::new();
        for (level, given) in options.0.iter().enumerate().rev().chain([(0, files)]) {
            for scope in scopes {
                let options = given.iter().filter(|(key, _)| counts(key)).filter_map(|(key, value)| {
                    let name = name_of(without_prefix(key)?.strip_prefix(scope)?);
                    Some((name, S3Option { key: key.clone(), value: value.clone(), is_catalogs: level > 0 }))
                });
                layers.push(options.collect());
            }
        }
        let variables = VARIABLES.iter().filter_map(|&(variable, name)| {
            let value = std::env::var(variable).ok().filter(|value| !value.is_empty())?;
            Some((name.to_owned(), S3Option { key: variable.to_owned(), value, is_catalogs: false }))
        });
        layers.push(variables.collect());
        Self(layers)
    }
}

fn without_prefix(key: &str) -> Option<&str> {
    if CLIENT_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
        return Some(key);
    }
    let key = hadoop_name(key).unwrap_or(key);
    S3_PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix))
}

fn name_of(key: &str) -> String {
    // A tag's name is the user's own.
    if key.starts_with("write.tags.") || key.starts_with("client.assume-role.tags.") {
        return key.to_owned();
    }
    let name = key.replace('-', ".");
    ALIASES.iter().find(|(_, others)| others.contains(&&*name)).map_or(name, |(usual, _)| (*usual).to_owned())
}

impl BucketOptions {
    pub(super) fn get(&self, name: &str) -> Option<&S3Option> {
        self.0.iter().find_map(|layer| layer.get(name))
    }

    /// Every option that counts, by its name.
    pub(super) fn all(&self) -> BTreeMap<&str, &S3Option> {
        self.0.iter().rev().flatten().map(|(name, option)| (name.as_str(), option)).collect()
    }

    pub(super) fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.parsed(name, "true or false", |text| match text.to_ascii_lowercase().as_str() {
            "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        })
    }

    pub(super) fn is_on(&self, name: &str) -> Result<bool> {
        Ok(self.flag(name)? == Some(true))
    }

    pub(super) fn duration(&self, name: &str) -> Result<Option<Duration>> {
        self.parsed(name, "a duration", parse_duration)
    }

    pub(super) fn parsed<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        self.get(name).map(|option| parse(&option.value).ok_or_else(|| option.must_be(expected))).transpose()
    }

    /// Fails on an option that matters and that flott cannot honour. Those that only tune a Java client pass.
    pub(super) fn refuse_unsupported(&self) -> Result<()> {
        for (name, option) in self.all() {
            let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
            if option.value.eq_ignore_ascii_case("false")
                || [".DefaultAwsClientFactory", ".AssumeRoleAwsClientFactory"]
                    .iter()
                    .any(|own| option.value.ends_with(own))
            {
                continue;
            }
            if let Some((_, remedy)) = UNSUPPORTED.iter().find(|(names, _)| starts(names)) {
                return Err(option.unsupported(remedy));
            }
            if starts(&PROTECTIONS) && !KNOWN_PROTECTIONS.contains(&name) {
                return Err(option.unsupported("flott takes 's3.sse.type', 's3.sse.key' and 's3.acl'"));
            }
        }
        Ok(())
    }
}

// Neither shows the value, which may be a secret.
impl S3Option {
    pub(super) fn must_be(&self, expected: &str) -> Error {
        Error::Invalid(format!("'{}' must be {expected}", self.key))
    }

    pub(super) fn unsupported(&self, remedy: &str) -> Error {
        Error::Invalid(format!("'{}' is not supported: {remedy}", self.key))
    }
}
