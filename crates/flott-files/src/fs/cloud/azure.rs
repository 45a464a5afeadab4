//! Reaches a container of Azure's Blob Storage or Data Lake Storage, both by the Blob interface.

use std::time::Duration;

use flott_io::RetryPolicy;
use object_store::azure::{AzureAuthorizer, AzureConfigKey, MicrosoftAzure, MicrosoftAzureBuilder};
use object_store::client::{HttpClient, HttpRequest, HttpRequestBody, HttpResponse};
use object_store::path::Path;
use object_store::{Error, ObjectStore, Result};
use reqwest::{Method, Url};

use super::options::{CloudOptions, checked_token, readable};
use super::{CloudService, reason, transport};
use crate::fs::options::StoreOptions;

/// An identity's token goes to the account's host, so that must be one of Microsoft's.
const DOMAINS: [&str; 4] =
    ["core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net", "fabric.microsoft.com"];

const AUTH_TYPE: &str = "fs.azure.account.auth.type";
const ACCOUNT_KEY: &str = "fs.azure.account.key";
const FIXED_SAS: &str = "fs.azure.sas.fixed.token";
const SHARED_KEY: &str = "adls.auth.shared-key.account.key";
const SAS: &str = "adls.sas-token";
const TOKEN: &str = "adls.token";
const PROVIDER: &str = "fs.azure.account.oauth.provider.type";

/// These would change who asks or how a blob is kept.
const UNSUPPORTED: [&str; 6] = [
    "adls.token-credential-provider",
    "fs.azure.client-provided-encryption-key",
    "fs.azure.enable.delegation.token",
    "fs.azure.encryption.",
    "fs.azure.sas.token.provider.type",
    "fs.azure.shellkeyprovider.script",
];

const LONGEST_COPY: Duration = Duration::from_hours(1);

pub(in crate::fs) struct Container {
    blobs: MicrosoftAzure,
    account: String,
    address: Url,
    client: HttpClient,
}

/// `authority` is `CONTAINER@ACCOUNT.dfs.core.windows.net`, or the like.
pub(in crate::fs) fn connect(authority: &str, options: &StoreOptions) -> Result<Container, String> {
    let parts = authority.split_once('@').and_then(|(container, host)| {
        let (account, rest) = host.split_once('.')?;
        let domain = rest.strip_prefix("dfs.").or(rest.strip_prefix("blob."))?;
        DOMAINS.contains(&domain).then_some((container, account, domain))
    });
    let (container, account, domain) = parts.ok_or("its host must be like ACCOUNT.dfs.core.windows.net")?;
    let endings = [format!(".{account}.dfs.{domain}"), format!(".{account}.blob.{domain}")];
    let options = CloudOptions::new(options, |key| {
        let own = endings.iter().find_map(|ending| key.strip_suffix(ending));
        let own =
            own.or_else(|| key.strip_suffix(&format!(".{account}")).filter(|_| key.starts_with("adls.")));
        let name = match own {
            Some(name) if name.strip_prefix("fs.azure.sas.") == Some(container) => FIXED_SAS,
            Some(name) => {
                name.strip_suffix(&format!(".{container}")).filter(|name| *name == FIXED_SAS).unwrap_or(name)
            }
            // It is another account's.
            None if DOMAINS.iter().any(|domain| key.ends_with(domain)) => return None,
            None => key,
        };
        Some((name.to_owned(), own.is_some()))
    })?;
    options.refuse(&UNSUPPORTED)?;

    let given = options.get(&["adls.connection-string", "fs.azure.abfs.endpoint"]).map(str::to_owned);
    if given.as_ref().is_some_and(|endpoint| is_of_another(endpoint, account)) {
        return Err(
            "the endpoint in its options is another account's; end that option with that account's host"
                .into(),
        );
    }
    let usual =
        std::env::var("AZURE_STORAGE_ENDPOINT").ok().filter(|endpoint| !is_of_another(endpoint, account));
    let given = given.or(usual);
    let endpoint = given.unwrap_or_else(|| format!("https://{account}.blob.{domain}"));
    // Hadoop's and Iceberg's options name the other interface of the same account.
    let endpoint =
        super::checked_address(&endpoint)?.replace(&format!(".dfs.{domain}"), &format!(".blob.{domain}"));
    let builder = identified(&options)?.with_account(account).with_container_name(container);
    let builder = builder.with_http_connector(transport::Connector).with_retry(transport::no_retries());
    Ok(Container {
        address: Url::parse(&format!("{endpoint}/{container}")).map_err(|cause| cause.to_string())?,
        blobs: builder.with_endpoint(endpoint).build().map_err(|cause| reason(&cause))?,
        account: account.to_owned(),
        client: transport::client().map_err(|cause| reason(&cause))?,
    })
}

/// Azure names the account in the host, and emulators in the path.
fn is_of_another(endpoint: &str, account: &str) -> bool {
    let Ok(url) = Url::parse(endpoint) else { return false };
    let named = match url.host_str().filter(|host| DOMAINS.iter().any(|domain| host.ends_with(domain))) {
        Some(host) => host.split('.').next(),
        None => url.path().rsplit('/').find(|name| !name.is_empty()),
    };
    named.is_some_and(|named| named != account)
}

fn identified(options: &CloudOptions) -> Result<MicrosoftAzureBuilder, String> {
    let own = MicrosoftAzureBuilder::new();
    let mut choice = options.strongest(&[SAS, SHARED_KEY, TOKEN, AUTH_TYPE, ACCOUNT_KEY, FIXED_SAS]);
    if let Some((AUTH_TYPE, kind)) = choice {
        choice = match kind {
            "SharedKey" => options.strongest(&[ACCOUNT_KEY]),
            "SAS" => Some(options.strongest(&[FIXED_SAS]).ok_or(format!("'{FIXED_SAS}' is missing"))?),
            "OAuth" => return with_oauth(options),
            _ => return Err(format!("'{AUTH_TYPE}' must be SharedKey, OAuth or SAS")),
        };
    }
    Ok(match choice {
        Some((SAS | FIXED_SAS, token)) => own.with_config(AzureConfigKey::SasKey, token),
        Some((TOKEN, token)) => own.with_bearer_token_authorization(checked_token(token)?),
        Some((_, key)) => own.with_access_key(key),
        // Where Flink's `EnvironmentVariableKeyProvider` looks.
        None => match std::env::var("AZURE_STORAGE_KEY") {
            Ok(key) => own.with_access_key(key),
            Err(_) => MicrosoftAzureBuilder::from_env(),
        },
    })
}

fn with_oauth(options: &CloudOptions) -> Result<MicrosoftAzureBuilder, String> {
    let get = |name: &str| options.get(&[&format!("fs.azure.account.oauth2.{name}")]);
    let required = |name| get(name).ok_or_else(|| format!("'fs.azure.account.oauth2.{name}' is missing"));
    let variable = |name| std::env::var(name).ok();
    let mut builder = MicrosoftAzureBuilder::new();
    if let Some(id) = get("client.id").map(str::to_owned).or_else(|| variable("AZURE_CLIENT_ID")) {
        builder = builder.with_client_id(id);
    }
    Ok(match options.get(&[PROVIDER]).and_then(|class| class.rsplit('.').next()) {
        Some("ClientCredsTokenProvider") => {
            let address = required("client.endpoint")?.split_once("/oauth2/");
            let (host, tenant) = address.and_then(|(start, _)| start.rsplit_once('/')).ok_or(
                "'fs.azure.account.oauth2.client.endpoint' must be like https://HOST/TENANT/oauth2/token",
            )?;
            let (id, secret) = (required("client.id")?, required("client.secret")?);
            builder
                .with_authority_host(super::checked_address(host)?)
                .with_client_secret_authorization(id, secret, tenant)
        }
        Some("WorkloadIdentityTokenProvider") => {
            let file = get("token.file").map(readable).transpose()?.map(str::to_owned);
            let file = file.or_else(|| variable("AZURE_FEDERATED_TOKEN_FILE"));
            let tenant =
                variable("AZURE_TENANT_ID").map_or_else(|| required("msi.tenant").map(str::to_owned), Ok);
            if let Some(host) = variable("AZURE_AUTHORITY_HOST") {
                builder = builder.with_authority_host(host.trim_end_matches('/'));
            }
            builder
                .with_tenant_id(get("msi.tenant").map_or(tenant, |given| Ok(given.to_owned()))?)
                .with_federated_token_file(file.ok_or("'fs.azure.account.oauth2.token.file' is missing")?)
        }
        Some("MsiTokenProvider") => match get("msi.endpoint") {
            Some(address) => builder.with_msi_endpoint(super::checked_address(address)?),
            None => builder,
        },
        _ => {
            return Err(format!(
                "'{PROVIDER}' must be ClientCredsTokenProvider, WorkloadIdentityTokenProvider or MsiTokenProvider"
            ));
        }
    })
}

fn failure(why: impl ToString) -> Error {
    Error::Generic { store: "Azure", source: why.to_string().into() }
}

impl Container {
    /// `None` if there is no such blob.
    async fn send(&self, method: Method, path: &Path) -> Result<Option<HttpResponse>> {
        let mut address = self.address.clone();
        address
            .path_segments_mut()
            .map_err(|()| failure("its address has no path"))?
            .extend(path.as_ref().split('/'));
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        (*request.method_mut(), *request.uri_mut()) = (method, address.as_str().parse().map_err(failure)?);
        AzureAuthorizer::new(&*self.blobs.credentials().get_credential().await?, &self.account)
            .authorize(&mut request);
        let reply = self.client.execute(request).await.map_err(failure)?;
        match reply.status().as_u16() {
            200..300 => Ok(Some(reply)),
            404 => Ok(None),
            status => Err(failure(format!("Azure answered {status} {}", header(&reply, "x-ms-error-code")))),
        }
    }
}

fn header<'a>(reply: &'a HttpResponse, name: &str) -> &'a str {
    reply.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

#[async_trait::async_trait]
impl CloudService for Container {
    fn objects(&self) -> &dyn ObjectStore {
        &self.blobs
    }

    /// Azure may accept a copy and make it later, and the copy fails if its source is removed meanwhile.
    async fn await_copy(&self, to: &Path) -> Result<()> {
        let policy = RetryPolicy::exponential(Duration::from_millis(50), Duration::from_secs(2));
        for pause in policy.within(LONGEST_COPY).pauses() {
            let head = self.send(Method::HEAD, to).await?.ok_or_else(|| failure("the copy is gone"))?;
            match header(&head, "x-ms-copy-status") {
                "pending" => tokio::time::sleep(pause).await,
                "success" | "" => return Ok(()),
                other => return Err(failure(format!("the copy has {other}"))),
            }
        }
        Err(failure("the copy does not end"))
    }

    /// The library deletes by a batch, which not every account or signature allows.
    async fn delete(&self, path: &Path) -> Result<()> {
        self.send(Method::DELETE, path).await.map(drop)
    }
}
