//! Lets AWS's library speak through flott's HTTP client.

use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;

use crate::http::{ClientOptions, reason};

#[derive(Debug)]
struct Connector {
    connect_timeout: Option<Duration>,
}

pub(super) fn client() -> SharedHttpClient {
    http_client_fn(|settings, _| {
        SharedHttpConnector::new(Connector { connect_timeout: settings.connect_timeout() })
    })
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let mut options = ClientOptions { follows_redirects: false, ..ClientOptions::default() };
        options.connect_timeout = self.connect_timeout.unwrap_or(options.connect_timeout);
        HttpConnectorFuture::new(exchange(options, request))
    }
}

async fn exchange(options: ClientOptions, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
    let request = request.try_into_http1x().map_err(unusable)?;
    let request = request.map(|body| body.bytes().unwrap_or_default().to_vec());
    let request = reqwest::Request::try_from(request).map_err(unusable)?;
    let server = request.url().origin().ascii_serialization();
    let broken = |cause| ConnectorError::io(format!("no reply from {server}: {}", reason(cause)).into());
    let mut reply = options.client().map_err(unusable)?.execute(request).await.map_err(broken)?;
    let (status, headers) = (reply.status(), std::mem::take(reply.headers_mut()));
    let mut response = http::Response::new(SdkBody::from(reply.bytes().await.map_err(broken)?));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response.try_into().map_err(unusable)
}

fn unusable(cause: impl std::error::Error + Send + Sync + 'static) -> ConnectorError {
    ConnectorError::other(cause.into(), None)
}
