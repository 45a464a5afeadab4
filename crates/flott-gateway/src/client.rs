//! A session at a gateway, flott's or Flink's.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use flott_io::http::{ClientOptions, reason};
use flott_io::{Secret, reactor};
use flott_runtime::{log, scrubbed};
use flott_sql::service::{GATEWAY_WAITS_FOR_BOUNDED, RUNTIME_MODE};
use flott_sql::types::{Field, Kind, Schema, SessionZone};
use flott_sql::{Error, Heading, Output, Place, Result, ResultKind};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::rest::messages::{FetchedPage, POSITION_HEADER, PRODUCT, ResultType};
use crate::rows::{self, RowFormat};
use crate::types::type_from_json;

const HEARTBEAT: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(120);
/// Flink answers at once that nothing has come.
const POLL: Duration = Duration::from_millis(10);

/// Dropping it closes the session.
pub struct Client {
    /// Its URL is the session's.
    session: Endpoint,
    heartbeats: tokio::task::JoinHandle<()>,
}

#[derive(Clone)]
struct Endpoint {
    http: reqwest::Client,
    url: String,
    token: Option<Secret>,
}

impl Client {
    /// Opens a session with these settings. `address` is a URL, or `HOST:PORT`.
    ///
    /// At flott's gateway, bounded input runs as it does in `flott sql`: in batch mode, and to its end.
    pub fn connect(address: &str, settings: Vec<(String, String)>) -> Result<Self> {
        let scheme = if address.contains("://") { "" } else { "http://" };
        let gateway = Endpoint {
            http: ClientOptions { follows_redirects: false, ..ClientOptions::default() }
                .client()
                .map_err(Error::failed)?,
            url: format!("{scheme}{}/v2", address.trim_end_matches('/')),
            token: flott_runtime::variable(flott_web::TOKEN_VARIABLE)
                .map_err(Error::invalid)?
                .map(Secret::from),
        };
        let is_flott = gateway.ask::<Value>(Method::GET, "/info", json!({}))?["productName"] == PRODUCT;
        let own = [(RUNTIME_MODE, "automatic"), (GATEWAY_WAITS_FOR_BOUNDED, "true")];
        let own = own.into_iter().filter(|_| is_flott).map(|(key, value)| (key.to_owned(), value.to_owned()));
        let properties: BTreeMap<_, _> = own.chain(settings).collect();
        let opened = gateway.ask(Method::POST, "/sessions", json!({ "properties": properties }))?;
        let session = Endpoint {
            url: format!("{}/sessions/{}", gateway.url, handle(&opened, "sessionHandle")?),
            ..gateway
        };
        let beating = session.clone();
        let heartbeats = reactor::spawn(async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                // The next statement says if the session is gone.
                let _ = beating.request::<Value>(Method::POST, "/heartbeat", json!({})).await;
            }
        });
        Ok(Self { session, heartbeats })
    }

    /// The words that may stand at the byte `cursor`.
    pub fn complete(&self, statement: &str, cursor: usize) -> Result<Vec<String>> {
        let request =
            json!({ "statement": statement, "position": statement[..cursor].encode_utf16().count() });
        let mut answer: Value = self.session.ask(Method::GET, "/complete-statement", request)?;
        serde_json::from_value(answer["candidates"].take()).map_err(|_| unexpected())
    }

    /// The value of one of the session's settings, unless it is a secret.
    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        Ok(self.session.ask::<Value>(Method::GET, "", json!({}))?["properties"][key]
            .as_str()
            .map(str::to_owned))
    }

    /// Runs one statement, and cancels it once `is_cancelled`. It returns false if `output` has no reader left.
    pub fn execute(
        &self,
        statement: &str,
        output: &mut dyn Output,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<bool> {
        let submitted = self.session.ask(Method::POST, "/statements", json!({ "statement": statement }))?;
        let url = format!("{}/operations/{}", self.session.url, handle(&submitted, "operationHandle")?);
        let operation = Endpoint { url, ..self.session.clone() };
        let outcome = operation.deliver(output, is_cancelled);
        // The session's end would close it too.
        let _ = operation.ask::<Value>(Method::DELETE, "/close", json!({}));
        match outcome? {
            Err(why) if why.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::failed(format_args!("cannot write the result: {why}")))
            }
            written => Ok(written.is_ok()),
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.heartbeats.abort();
        // Else it expires.
        let _ = self.session.ask::<Value>(Method::DELETE, "", json!({}));
    }
}

impl Endpoint {
    /// The inner error is that of `output`.
    fn deliver(&self, output: &mut dyn Output, is_cancelled: &dyn Fn() -> bool) -> Result<io::Result<()>> {
        let fetch = |token: u64, format: RowFormat| loop {
            if is_cancelled() {
                self.ask::<Value>(Method::POST, "/cancel", json!({}))?;
                return Err(Error::failed("the statement was cancelled"));
            }
            let format = if format == RowFormat::Json { "JSON" } else { "PLAIN_TEXT" };
            let page: FetchedPage =
                self.ask(Method::GET, &format!("/result/{token}?rowFormat={format}"), json!({}))?;
            if page.results.as_ref().is_none_or(|rows| rows.data.is_empty())
                && page.result_type != ResultType::Eos
            {
                std::thread::sleep(POLL);
            }
            if page.result_type != ResultType::NotReady {
                return Ok(page);
            }
        };
        // Every type has a text, and the columns tell whether the values can be had as JSON.
        let mut page = fetch(0, RowFormat::PlainText)?;
        if let (Some(id), Some(false)) = (&page.job_id, page.is_query_result) {
            log::inform(format_args!("the gateway has the job as {id}"));
            return Ok(Ok(()));
        }
        if page.result_kind.as_deref() == Some("SUCCESS") {
            return Ok(Ok(()));
        }
        let (heading, format) = heading_of(&page)?;
        if format == RowFormat::Json {
            page = fetch(0, format)?;
        }
        let (mut written, mut token) = (output.begin(&heading), 0);
        while written.is_ok() && page.result_type == ResultType::Payload {
            let data = page.results.ok_or_else(unexpected)?.data;
            if !data.is_empty() {
                written = output.rows(&rows::decode(&data, &heading.schema)?);
            }
            token += 1;
            page = fetch(token, format)?;
        }
        Ok(written.and_then(|()| output.end()))
    }

    fn ask<T: DeserializeOwned>(&self, method: Method, path: &str, body: Value) -> Result<T> {
        reactor::block_on(self.request(method, path, body))
    }

    async fn request<T: DeserializeOwned>(&self, method: Method, path: &str, body: Value) -> Result<T> {
        let request = self.http.request(method, format!("{}{path}", self.url)).timeout(TIMEOUT).json(&body);
        let request =
            self.token.iter().fold(request, |request, token| request.bearer_auth(token.expose().trim()));
        let failed = |why| {
            let gateway = self.url.split_once("/v2").map_or("", |(gateway, _)| gateway);
            Error::failed(format_args!("cannot reach the gateway at {}: {}", scrubbed(gateway), reason(why)))
        };
        let response = request.send().await.map_err(failed)?;
        let position =
            response.headers().get(POSITION_HEADER).and_then(|value| value.to_str().ok()?.split_once(':'));
        let number = |text: &str| text.parse().ok().filter(|number| *number > 0);
        let place = position.and_then(|(line, column)| Some(Place::new(number(line)?, number(column)?)));
        let (status, bytes) = (response.status(), response.bytes().await.map_err(failed)?);
        if status.is_success() {
            return serde_json::from_slice(&bytes).map_err(|_| unexpected());
        }
        let errors: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let message = errors["errors"].as_array().and_then(|errors| errors.last()?.as_str());
        let message = message.ok_or_else(|| Error::failed(format_args!("the gateway answered {status}")))?;
        let without_place = place.and_then(|_| message.split_once(": ")).map_or(message, |(_, rest)| rest);
        Err(Error::failed(without_place).at(place))
    }
}

fn heading_of(page: &FetchedPage) -> Result<(Heading, RowFormat)> {
    let columns = &page.results.as_ref().ok_or_else(unexpected)?.columns;
    let field = |column: &Value, ty| Field::new(column["name"].as_str().unwrap_or_default(), ty);
    let typed: Option<Schema> =
        columns.iter().map(|column| Some(field(column, type_from_json(&column["logicalType"])?))).collect();
    let (schema, format) = match typed.filter(rows::fits_json) {
        Some(schema) => (schema, RowFormat::Json),
        None => (
            columns.iter().map(|column| field(column, Kind::STRING.nullable())).collect(),
            RowFormat::PlainText,
        ),
    };
    let assumed = if page.is_query_result == Some(true) { ResultKind::Changes } else { ResultKind::Final };
    Ok((Heading::new(schema, SessionZone::UTC, page.flott_result_kind.unwrap_or(assumed)), format))
}

/// It goes into a path, so it must be what Flink's are.
fn handle(answer: &Value, key: &str) -> Result<uuid::Uuid> {
    answer[key].as_str().and_then(|text| text.parse().ok()).ok_or_else(unexpected)
}

fn unexpected() -> Error {
    Error::failed("the answer is not that of a SQL gateway")
}
