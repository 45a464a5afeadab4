//! The routes of a session itself.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::extract::{Path, State};
use flott_runtime::{lock, masked};
use serde::Deserialize;
use serde_json::json;

use super::{Answer, Shared, blocking, parse};

pub(super) async fn open(State(service): Shared, body: Bytes) -> Answer {
    #[derive(Deserialize)]
    struct Request {
        properties: Option<super::operations::Properties>,
    }
    let properties = parse::<Request>(&body)?.properties.unwrap_or_default().0;
    blocking(move || Ok(json!({ "sessionHandle": service.sessions.open(&properties)? }))).await
}

pub(super) async fn close(State(service): Shared, Path(session): Path<String>) -> Answer {
    blocking(move || service.sessions.close(&session).map(|()| json!({ "status": "CLOSED" }))).await
}

pub(super) async fn heartbeat(State(service): Shared, Path(session): Path<String>) -> Answer {
    blocking(move || service.sessions.get(&session).map(|_| json!({}))).await
}

pub(super) async fn config(State(service): Shared, Path(session): Path<String>) -> Answer {
    blocking(move || {
        let settings = lock(&service.sessions.get(&session)?.sql).settings();
        let shown: BTreeMap<_, _> = settings.iter().map(|(key, value)| (key, masked(key, value))).collect();
        Ok(json!({ "properties": shown }))
    })
    .await
}

pub(super) async fn complete(State(service): Shared, Path(session): Path<String>, body: Bytes) -> Answer {
    #[derive(Deserialize)]
    struct Request {
        statement: String,
        /// In UTF-16 units, as Java and JavaScript count.
        position: usize,
    }
    let Request { statement, position } = parse(&body)?;
    blocking(move || {
        let mut session = lock(&service.sessions.get(&session)?.sql).without_checkpoints();
        service.definitions.update(&mut session);
        let mut units = 0;
        let is_past = |character: char| {
            units += character.len_utf16();
            units > position
        };
        let cursor = statement.find(is_past).unwrap_or(statement.len());
        Ok(json!({ "candidates": session.complete(&statement, cursor) }))
    })
    .await
}
