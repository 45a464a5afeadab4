//! What each URL means. A URL gives only a cache's name and numbers, and never a part of a file's path.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use flott::{Error, Result};
use flott_runtime::{lock, log};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{Method, StatusCode, header};
use percent_encoding::percent_decode_str;
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::layer::Layer;
use super::memory::Memory;
use super::reply::{self, Answer, Image, Refusal, Response};
use super::{ServeOptions, describe, preview};
use crate::cache::names::{self, LAYERS};
use crate::grid::Tile;
use crate::recent::Recent;
use crate::{Cache, Choice, Datum};

const METHODS: &str = "GET, HEAD, OPTIONS";

pub(super) struct Site {
    layers: BTreeMap<String, Arc<Layer>>,
    /// Hashes of the faults that have been logged, so that a busy map does not flood the log with one.
    logged: Mutex<Recent<u64, ()>>,
}

impl Site {
    pub(super) fn new(caches: Vec<Cache>, options: &ServeOptions) -> Result<Self> {
        if options.datum == Datum::Bd09 {
            return Err(Error::unsupported("BD-09 tiles cannot be warped, only WGS-84 and GCJ-02"));
        }
        let (memory, mut layers) = (Arc::new(Memory::new(options.memory)), BTreeMap::new());
        for (index, cache) in caches.into_iter().enumerate() {
            let (name, path) = (cache.name().to_owned(), cache.to_string());
            if layers
                .insert(name.clone(), Arc::new(Layer::new(index, cache, options, Arc::clone(&memory))))
                .is_some()
            {
                return Err(Error::invalid(format_args!(
                    "{path} is the second cache named '{name}'; give a link to it that has another name"
                )));
            }
        }
        Ok(Self { layers, logged: Mutex::new(Recent::new(1024)) })
    }

    pub(super) async fn answer(&self, request: &Parts) -> Response {
        match request.method {
            Method::GET | Method::HEAD => {
                self.get(request).await.unwrap_or_else(|refusal| self.refuse(refusal))
            }
            Method::OPTIONS => {
                let allowed = [
                    (header::ACCESS_CONTROL_ALLOW_METHODS, METHODS),
                    (header::ACCESS_CONTROL_ALLOW_HEADERS, "*"),
                ];
                reply::respond(StatusCode::NO_CONTENT, allowed, "")
            }
            _ => reply::respond(StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, METHODS)], ""),
        }
    }

    fn refuse(&self, refusal: Refusal) -> Response {
        if refusal.is_fault() {
            let (mut logged, key) = (lock(&self.logged), xxh3_64(refusal.1.as_bytes()));
            if logged.get(key).is_none() {
                logged.insert(key, (), 1);
                log::warn(&refusal.1);
            }
        }
        refusal.respond()
    }

    async fn get(&self, request: &Parts) -> Answer {
        let segments: Vec<&str> = request.uri.path().trim_matches('/').split('/').collect();
        let image = match segments[..] {
            ["arcgis", "rest", "services", name, "MapServer", "tile", level, row, column] => {
                let (level, tile) = names::parse_xyz([level, column, row]).ok_or_else(no_route)?;
                self.layer(name)?.stored(level, tile)?
            }
            ["arcgis", "rest", "services", name, "MapServer"] => {
                let layer = self.layer(name)?;
                return Ok(reply::json(&describe::map_server(layer, &*layer.coverage().await?)));
            }
            ["arcgis", "rest", "services"] => {
                return Ok(reply::json(&describe::services(self.layers.keys())));
            }
            [name, LAYERS, level, row, column] => {
                let (level, tile) = names::parse_exploded([level, row, column]).ok_or_else(no_route)?;
                self.layer(name)?.stored(level, tile)?
            }
            [name, zoom, x, y] => self.xyz(name, None, [zoom, x, y]).await?,
            [name, datum, zoom, x, y] => self.xyz(name, Some(datum), [zoom, x, y]).await?,
            [name, "tilejson.json"] => return self.tilejson(name, None, request).await,
            [name, datum, "tilejson.json"] => return self.tilejson(name, Some(datum), request).await,
            ["caches.json"] => return self.overview().await,
            [file] => {
                let (_, content_type, text) =
                    preview::FILES.into_iter().find(|(url, ..)| *url == file).ok_or_else(no_route)?;
                return Ok(reply::text(StatusCode::OK, content_type, text));
            }
            _ => return Err(no_route()),
        };
        Ok(image.ok_or_else(|| Refusal::not_found("the cache has no such tile"))?.respond(&request.headers))
    }

    fn layer(&self, segment: &str) -> Result<&Arc<Layer>, Refusal> {
        let name: Cow<'_, str> = percent_decode_str(segment).decode_utf8_lossy();
        self.layers.get(&*name).ok_or_else(|| Refusal::not_found(format!("no cache is named '{name}'")))
    }

    async fn xyz(
        &self,
        name: &str,
        datum: Option<&str>,
        address: [&str; 3],
    ) -> Result<Option<Image>, Refusal> {
        let (layer, datum) = (self.layer(name)?, datum.map(warpable).transpose()?);
        let (zoom, tile): (u32, Tile) = names::parse_xyz(address).ok_or_else(no_route)?;
        Ok(layer.xyz(datum.unwrap_or(layer.datum), zoom, tile).await?)
    }

    async fn tilejson(&self, name: &str, datum: Option<&str>, request: &Parts) -> Answer {
        let (layer, datum) = (self.layer(name)?, datum.map(warpable).transpose()?);
        Ok(reply::json(&describe::tilejson(layer, &*layer.coverage().await?, datum, &origin(request)?)?))
    }

    async fn overview(&self) -> Answer {
        let mut caches = Vec::new();
        for layer in self.layers.values() {
            caches.push(preview::overview(layer, &*layer.recent_coverage().await?));
        }
        Ok(reply::json(&json!(caches)))
    }
}

fn no_route() -> Refusal {
    Refusal::not_found("there is nothing at this address; / lists the caches and their URLs")
}

fn warpable(segment: &str) -> Result<Datum, Refusal> {
    Datum::named(segment).ok().filter(|datum| *datum != Datum::Bd09).ok_or_else(no_route)
}

/// The scheme and host by which the client knows the server.
fn origin(request: &Parts) -> Result<String, Refusal> {
    let host = request.headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host =
        host.ok_or_else(|| Refusal(StatusCode::BAD_REQUEST, "the Host header is missing or wrong".into()))?;
    let secure = request.headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    Ok(format!("{}://{host}", if secure { "https" } else { "http" }))
}
