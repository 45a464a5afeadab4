//! A catalog's options, and the address and token that follow from them.

use std::sync::Arc;

use flott_io::Secret;
use flott_runtime::{Result, Settings};
use reqwest::Url;
use serde::Deserialize;

use super::merged;
use super::oauth::OAuthSession;
use crate::catalog::http::{Http, Reply};
use crate::storage::Properties;

pub(super) struct RestSession {
    pub(super) http: Http,
    pub(super) oauth: Arc<OAuthSession>,
    /// The server's defaults, the given options and the server's overrides.
    pub(super) layers: Vec<Properties>,
    /// The layers in one.
    pub(super) properties: Secret<Properties>,
}

#[derive(Deserialize)]
struct CatalogConfig {
    defaults: Option<Properties>,
    overrides: Option<Properties>,
}

impl RestSession {
    /// Does no I/O.
    pub(super) fn new(given: &Properties, settings: &Settings) -> Result<Self> {
        let http = Http::new(given, settings)?;
        let oauth = OAuthSession::new(&http, given, None)?;
        Ok(Self { http, oauth, layers: vec![given.clone()], properties: given.clone().into() })
    }

    /// The session under the server's options, which may give it another address.
    pub(super) fn configured(&self) -> Result<Self> {
        let mut url = self.http.url(["config"]);
        if let Some(warehouse) = self.properties.expose().get("warehouse") {
            url.query_pairs_mut().append_pair("warehouse", warehouse);
        }
        let CatalogConfig { defaults, overrides } = self.get(&url)?.json()?;
        let layers = vec![
            defaults.unwrap_or_default(),
            self.properties.expose().clone(),
            overrides.unwrap_or_default(),
        ];
        let properties = merged(&layers);
        let http = self.http.reconfigured(&properties)?;
        let oauth = OAuthSession::new(&http, &properties, Some(&self.oauth))?;
        oauth.keep_fresh()?;
        Ok(Self { http, oauth, layers, properties: properties.into() })
    }

    pub(super) fn get(&self, url: &Url) -> Result<Reply> {
        self.http.get(url, &*self.oauth)
    }
}
