//! A Schema Registry on loopback, which keeps its schemas in memory.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};

pub(super) struct MockRegistry {
    pub(super) url: String,
    /// Each has the members of a request to register it, and its `subject`. Ids count from one.
    schemas: Arc<Mutex<Vec<Json>>>,
}

impl MockRegistry {
    pub(super) fn start(known: impl IntoIterator<Item = Json>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let schemas = Arc::new(Mutex::new(known.into_iter().collect::<Vec<_>>()));
        let shared = Arc::clone(&schemas);
        std::thread::spawn(move || {
            listener.incoming().for_each(|stream| serve(&stream.unwrap(), &mut shared.lock().unwrap()));
        });
        Self { url, schemas }
    }

    pub(super) fn newest(&self) -> Json {
        self.schemas.lock().unwrap().last().unwrap().clone()
    }
}

fn serve(mut stream: &TcpStream, schemas: &mut Vec<Json>) {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    let path: Vec<_> =
        head[0].split(' ').nth(1).unwrap().split('/').map(|part| part.replace("%2F", "/")).collect();
    let found = match path.iter().map(String::as_str).collect::<Vec<_>>()[1..] {
        ["schemas", "ids", id] => schemas.get(id.parse::<usize>().unwrap() - 1).cloned().ok_or(40403),
        ["subjects", subject, "versions", wanted] => {
            let versions = (1..).zip(schemas.iter().filter(|schema| schema["subject"] == subject));
            let found =
                versions.filter(|(version, _)| wanted == "latest" || wanted == format!("{version}")).last();
            found.ok_or(40401).map(|(version, schema)| {
                json!({ "version": version, "schema": schema["schema"], "references": schema["references"] })
            })
        }
        ["subjects", subject, "versions"] => {
            let mut schema: Json = serde_json::from_slice(&body).unwrap();
            schema["subject"] = subject.into();
            schemas.extend((!schemas.contains(&schema)).then(|| schema.clone()));
            Ok(json!({ "id": 1 + schemas.iter().position(|known| *known == schema).unwrap() }))
        }
        _ => Err(404),
    };
    let (status, reply) = match found {
        Ok(reply) => (200, reply),
        Err(code) => (404, json!({ "error_code": code, "message": "Not found" })),
    };
    write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{reply}").unwrap();
}
