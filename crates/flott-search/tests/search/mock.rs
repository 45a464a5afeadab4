//! A cluster on loopback that keeps documents in a map, and fails as it is told.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

pub(crate) struct Request {
    /// The first line and the headers.
    pub head: String,
    pub body: String,
}

/// Returns the address. Requests are handled one at a time.
pub(crate) fn serve(
    tls: Option<ServerConfig>,
    mut handle: impl FnMut(&Request) -> (u16, Value) + Send + 'static,
) -> String {
    let (listener, tls) = (TcpListener::bind("127.0.0.1:0").unwrap(), tls.map(Arc::new));
    let address =
        format!("http{}://{}", if tls.is_some() { "s" } else { "" }, listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let _ = match tls.clone().map(|tls| ServerConnection::new(tls).unwrap()) {
                Some(tls) => answer(StreamOwned::new(tls, client), &mut handle),
                None => answer(client, &mut handle),
            };
        }
    });
    address
}

fn answer(
    client: impl Read + Write,
    handle: &mut impl FnMut(&Request) -> (u16, Value),
) -> std::io::Result<()> {
    let (mut input, mut head) = (BufReader::new(client), String::new());
    while !head.ends_with("\r\n\r\n") {
        if input.read_line(&mut head)? == 0 {
            return Ok(());
        }
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    input.read_exact(&mut body)?;
    let (status, reply) = handle(&Request { head, body: String::from_utf8(body).unwrap() });
    let (reply, mut client) = (reply.to_string(), input.into_inner());
    write!(
        client,
        "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{reply}",
        reply.len()
    )?;
    client.flush()
}

/// An address that nothing listens on.
pub(crate) fn nobody() -> String {
    format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap())
}

pub(crate) struct Mock {
    pub url: String,
    store: Arc<Mutex<Store>>,
}

#[derive(Default)]
pub(crate) struct Store {
    /// By index and id.
    pub documents: BTreeMap<(String, String), Value>,
    /// Each bulk's request.
    pub bulks: Vec<Request>,
}

/// A status, and the type of an error.
pub(crate) type Fault = Option<(u16, &'static str)>;

fn error(status: u16, kind: &str) -> Value {
    json!({"status": status, "error": {"type": kind, "reason": "as told", "caused_by": {"reason": "at the root"}}})
}

impl Mock {
    pub(crate) fn new() -> Self {
        Self::failing(|_| None, |_| None)
    }

    /// `of_bulk` may refuse a request, and `of_id` an action.
    pub(crate) fn failing(
        mut of_bulk: impl FnMut(&Request) -> Fault + Send + 'static,
        mut of_id: impl FnMut(&str) -> Fault + Send + 'static,
    ) -> Self {
        let store = Arc::<Mutex<Store>>::default();
        let shared = Arc::clone(&store);
        let url = serve(None, move |request| {
            if request.head.starts_with("GET") {
                return (403, error(403, "security_exception"));
            }
            let fault = of_bulk(request);
            let mut store = shared.lock().unwrap();
            store.bulks.push(Request { head: request.head.clone(), body: request.body.clone() });
            match fault {
                Some((status, kind)) => (status, error(status, kind)),
                None => (200, json!({"items": store.apply(&request.body, &mut of_id)})),
            }
        });
        Self { url, store }
    }

    pub(crate) fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap()
    }

    /// Each document's `INDEX/ID`.
    pub(crate) fn addresses(&self) -> Vec<String> {
        self.store().documents.keys().map(|(index, id)| format!("{index}/{id}")).collect()
    }

    /// The lines of all bulks.
    pub(crate) fn lines(&self) -> Vec<String> {
        self.store().bulks.iter().flat_map(|bulk| bulk.body.lines().map(str::to_owned)).collect()
    }
}

impl Store {
    fn apply(&mut self, body: &str, of_id: &mut impl FnMut(&str) -> Fault) -> Vec<Value> {
        let (mut lines, mut items) = (body.lines().map(|line| line.parse::<Value>().unwrap()), Vec::new());
        while let Some(line) = lines.next() {
            let (operation, target) = line.as_object().unwrap().iter().next().unwrap();
            let id =
                target["_id"].as_str().map_or_else(|| format!("auto{}", self.documents.len()), str::to_owned);
            let source = if operation == "delete" { Value::Null } else { lines.next().unwrap() };
            let (fault, address) = (of_id(&id), (target["_index"].as_str().unwrap().to_owned(), id));
            let item = match (fault, operation.as_str()) {
                (Some((status, kind)), _) => error(status, kind),
                (None, "delete") => json!({"status": self.documents.remove(&address).map_or(404, |_| 200)}),
                (None, "index") => {
                    json!({"status": self.documents.insert(address, source).map_or(201, |_| 200)})
                }
                (None, _) => {
                    let document = self.documents.entry(address).or_insert(json!({}));
                    document.as_object_mut().unwrap().extend(source["doc"].as_object().unwrap().clone());
                    json!({"status": 200})
                }
            };
            items.push(json!({operation: item}));
        }
        items
    }
}
