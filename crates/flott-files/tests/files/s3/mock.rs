//! The bucket `b` of an S3 server on loopback.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use flott_files::{FileSystem, Location, Result};
use flott_runtime::Settings;
use percent_encoding::percent_decode_str;

const PAGE_KEYS: usize = 2;

pub(crate) type Fields = BTreeMap<String, String>;

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) key: String,
    pub(crate) query: Fields,
    pub(crate) headers: Fields,
    pub(crate) body: Bytes,
}

impl Request {
    /// Its name in the API reference.
    pub(crate) fn action(&self) -> &'static str {
        let (is_part, is_copy) =
            (self.query.contains_key("uploadId"), self.header("x-amz-copy-source").is_some());
        match (self.method.as_str(), is_part, is_copy) {
            ("GET", ..) if self.query.contains_key("list-type") => "ListObjectsV2",
            ("GET", ..) => "GetObject",
            ("HEAD", ..) => "HeadObject",
            ("PUT", false, false) => "PutObject",
            ("PUT", false, true) => "CopyObject",
            ("PUT", true, false) => "UploadPart",
            ("PUT", true, true) => "UploadPartCopy",
            ("POST", false, _) => "CreateMultipartUpload",
            ("POST", true, _) => "CompleteMultipartUpload",
            (_, true, _) => "AbortMultipartUpload",
            _ => "DeleteObject",
        }
    }

    /// The id of the access key that has signed it.
    pub(crate) fn key_id(&self) -> Option<String> {
        Some(self.header("authorization")?.split(['=', '/']).nth(1)?.to_owned())
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Reply {
    /// Zero stands for silence until the client hangs up.
    status: u16,
    pub(crate) headers: Fields,
    body: Bytes,
    /// Before each byte of the body.
    pub(crate) pause: Duration,
}

impl Reply {
    pub(crate) fn new(status: u16, body: impl Into<Bytes>) -> Self {
        Self { status, body: body.into(), ..Self::default() }
    }

    pub(crate) fn error(status: u16, code: &str) -> Self {
        let body = format!(
            "<?xml version=\"1.0\"?>\n  <Error><Code>{code}</Code><Token-0>hunter2</Token-0></Error>"
        );
        Self::new(status, body)
    }

    pub(crate) fn silence() -> Self {
        Self::default()
    }

    pub(crate) fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.insert(name.to_owned(), value.to_string());
        self
    }
}

#[derive(Default)]
pub(crate) struct Objects {
    /// Each as the reply to a request for it.
    pub(crate) stored: BTreeMap<String, Reply>,
    uploads: BTreeMap<String, (Request, BTreeMap<u32, Bytes>)>,
    pub(crate) log: Vec<Request>,
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8().unwrap().into_owned()
}

fn encode(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

impl Objects {
    /// Does what S3 does.
    pub(crate) fn answer(&mut self, request: &Request) -> Reply {
        let key = &request.key;
        match request.action() {
            "ListObjectsV2" => self.list(&request.query),
            "GetObject" | "HeadObject" => {
                let Some(object) = self.stored.get(key).cloned() else {
                    return Reply::error(404, "NoSuchKey");
                };
                if request.header("if-match").is_some_and(|tag| tag != object.headers["etag"]) {
                    return Reply::error(412, "PreconditionFailed");
                }
                let Some(range) = request.header("range") else { return object };
                let (first, last) = range["bytes=".len()..].split_once('-').unwrap();
                let body = object.body.slice(first.parse::<usize>().unwrap()..=last.parse().unwrap());
                Reply::new(206, body)
                    .with("etag", &object.headers["etag"])
                    .with("content-range", format!("bytes {first}-{last}/{}", object.body.len()))
            }
            "PutObject" => self.store(request, request, request.body.clone(), String::new()),
            "CopyObject" => {
                let source = self.stored.get(&decode(&request.headers["x-amz-copy-source"])["b/".len()..]);
                let Some(source) = source else { return Reply::error(404, "NoSuchKey") };
                self.store(request, request, source.body.clone(), "<CopyObjectResult/>".to_owned())
            }
            "CreateMultipartUpload" => {
                self.uploads.insert(key.clone(), (request.clone(), BTreeMap::new()));
                Reply::new(
                    200,
                    "<InitiateMultipartUploadResult><UploadId>u+/</UploadId></InitiateMultipartUploadResult>",
                )
            }
            "UploadPart" | "UploadPartCopy" => {
                let number = &request.query["partNumber"];
                self.uploads.get_mut(key).unwrap().1.insert(number.parse().unwrap(), request.body.clone());
                match request.action() {
                    "UploadPart" => Reply::new(200, "").with("etag", format!("p{number}")),
                    _ => Reply::new(200, format!("<CopyPartResult><ETag>p{number}</ETag></CopyPartResult>")),
                }
            }
            "CompleteMultipartUpload" => {
                let Some((start, parts)) = self.uploads.remove(key) else {
                    return Reply::error(404, "NoSuchUpload");
                };
                let named = str::from_utf8(&request.body).unwrap();
                let is_named = |number: &u32| {
                    let parts = [format!(">p{number}</ETag>"), format!("<PartNumber>{number}<")];
                    named.split("<Part>").any(|part| parts.iter().all(|element| part.contains(element)))
                };
                let parts: Vec<_> =
                    parts.into_iter().filter(|part| is_named(&part.0)).map(|part| part.1).collect();
                let result = format!(
                    "<CompleteMultipartUploadResult><Key>{key}</Key><ETag>e</ETag></CompleteMultipartUploadResult>"
                );
                self.store(&start, request, parts.concat().into(), result)
            }
            "DeleteObject" => {
                self.stored.remove(key);
                Reply::new(204, "")
            }
            _ => Reply::new(204, ""),
        }
    }

    fn store(&mut self, first: &Request, last: &Request, body: Bytes, result: String) -> Reply {
        if last.header("if-none-match").is_some() && self.stored.contains_key(&last.key) {
            return Reply::error(412, "PreconditionFailed");
        }
        let mut headers = first.headers.clone();
        headers.retain(|name, _| name.starts_with("x-amz-meta-"));
        let tag = format!("\"{}\"", self.log.len());
        self.stored.insert(last.key.clone(), Reply { headers, ..Reply::new(200, body) }.with("etag", &tag));
        Reply::new(200, result).with("etag", tag)
    }

    fn list(&self, query: &Fields) -> Reply {
        let (prefix, after) = (&query["prefix"], query.get("continuation-token"));
        let entries = self.stored.keys().filter_map(|key| {
            let cut = key.strip_prefix(prefix)?.find('/').filter(|_| query.contains_key("delimiter"));
            Some(cut.map_or((&key[..], false), |cut| (&key[..=prefix.len() + cut], true)))
        });
        let entries: BTreeSet<_> =
            entries.filter(|entry| after.is_none_or(|after| entry.0 > after.as_str())).collect();
        let is_encoded = query.contains_key("encoding-type");
        let encode = if is_encoded { encode } else { escape };
        let mut page = if is_encoded { "<EncodingType>url</EncodingType>" } else { "" }.to_owned();
        for (at, &(key, is_prefix)) in entries.iter().enumerate().take(PAGE_KEYS) {
            page += &if is_prefix {
                format!("<CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>", encode(key))
            } else {
                let (size, time) =
                    (self.stored[key].body.len(), "<LastModified>2020-01-01T00:00:00.000Z</LastModified>");
                format!(
                    "<Contents><Key>{}</Key><Size>{size}</Size>{time}<ETag>{}</ETag></Contents>",
                    encode(key),
                    self.stored[key].headers["etag"]
                )
            };
            if at + 1 == PAGE_KEYS && entries.len() > PAGE_KEYS {
                page += &format!("<NextContinuationToken>{}</NextContinuationToken>", escape(key));
            }
        }
        Reply::new(
            200,
            format!(
                r#"<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{page}</ListBucketResult>"#
            ),
        )
    }
}

type Handler = dyn Fn(&Request, &mut Objects) -> Reply + Send + Sync;

pub(crate) struct MockS3 {
    pub(crate) address: String,
    objects: Arc<Mutex<Objects>>,
}

impl MockS3 {
    pub(crate) fn new() -> Self {
        Self::answering(|request, objects| objects.answer(request))
    }

    /// Has `fault` answer the first request for `action`.
    pub(crate) fn failing_once(
        action: &'static str,
        fault: impl Fn(&Request, &mut Objects) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let has_failed = AtomicBool::new(false);
        Self::answering(move |request, objects| {
            let fails = request.action() == action && !has_failed.swap(true, Ordering::Relaxed);
            if fails { fault(request, objects) } else { objects.answer(request) }
        })
    }

    pub(crate) fn answering(
        handler: impl Fn(&Request, &mut Objects) -> Reply + Send + Sync + 'static,
    ) -> Self {
        Self::start(Arc::default(), Arc::new(handler), Arc::new(|| {}))
    }

    /// Another address for the same objects, where each request first passes `gate`.
    pub(crate) fn behind(&self, gate: impl Fn() + Send + Sync + 'static) -> Self {
        Self::start(
            Arc::clone(&self.objects),
            Arc::new(|request, objects| objects.answer(request)),
            Arc::new(gate),
        )
    }

    fn start(objects: Arc<Mutex<Objects>>, handler: Arc<Handler>, gate: Arc<dyn Fn() + Send + Sync>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { address: format!("http://{}", listener.local_addr().unwrap()), objects };
        let objects = Arc::clone(&mock.objects);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (objects, handler, gate) =
                    (Arc::clone(&objects), Arc::clone(&handler), Arc::clone(&gate));
                std::thread::spawn(move || {
                    gate();
                    serve(&client, &objects, &*handler)
                });
            }
        });
        mock
    }

    /// A file system with the keys `job`, unless `settings` has others.
    pub(crate) fn files(&self, settings: &[(&str, &str)]) -> FileSystem {
        let mut all = Settings::default();
        let usual = [("s3.endpoint", &*self.address), ("s3.access-key", "job"), ("s3.secret-key", "secret")];
        usual.iter().chain(settings).for_each(|(key, value)| all.set(*key, value));
        FileSystem::new(&all)
    }

    pub(crate) fn put(&self, key: &str, object: Reply) {
        self.objects.lock().unwrap().stored.insert(key.to_owned(), object.with("etag", "\"e\""));
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        self.objects.lock().unwrap().stored.keys().cloned().collect()
    }

    pub(crate) fn log(&self) -> Vec<Request> {
        self.objects.lock().unwrap().log.clone()
    }

    pub(crate) fn requests(&self, action: &str) -> Vec<Request> {
        self.log().into_iter().filter(|request| request.action() == action).collect()
    }
}

fn serve(mut client: &TcpStream, objects: &Mutex<Objects>, handler: &Handler) -> Option<()> {
    let mut input = BufReader::new(client);
    let head: Vec<_> =
        input.by_ref().lines().map_while(|line| line.ok().filter(|line| !line.is_empty())).collect();
    let headers: Fields =
        head.iter().filter_map(|line| line.split_once(": ")).map(|(k, v)| (k.into(), v.into())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    input.read_exact(&mut body).ok()?;
    let mut words = head.first()?.split(' ');
    let (method, target) = (words.next()?.to_owned(), words.next()?);
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let query = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let key = decode(path.strip_prefix("/b/").unwrap_or_default());
    let request = Request { method, key, query, headers, body: body.into() };

    let mut objects = objects.lock().unwrap();
    objects.log.push(request.clone());
    let mut reply = handler(&request, &mut objects);
    drop(objects);
    if reply.status == 0 {
        return input.read(&mut [0]).ok().map(drop);
    }
    reply.headers.entry("content-length".to_owned()).or_insert(reply.body.len().to_string());
    let headers: Vec<_> = reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("HTTP/1.1 {} -\r\nconnection: close\r\n{}\r\n", reply.status, headers.concat());
    client.write_all(head.as_bytes()).ok()?;
    for piece in reply.body.chunks(if reply.pause.is_zero() { usize::MAX } else { 1 }) {
        std::thread::sleep(reply.pause);
        client.write_all(if request.method == "HEAD" { &[] } else { piece }).ok()?;
    }
    Some(())
}

pub(crate) fn at(key: &str) -> Location {
    Location::parse(&format!("s3://b/{key}")).unwrap()
}

pub(crate) fn write(files: &FileSystem, key: &str, bytes: &[u8]) -> Result<()> {
    let mut file = files.create(&at(key))?;
    file.write(bytes)?;
    file.finish()
}

pub(crate) fn read(files: &FileSystem, key: &str) -> Result<Bytes> {
    files.input(files.status(&at(key))?.expect("the object is there")).read_range(0..u64::MAX)
}

/// Enough bytes for two parts, which differ.
pub(crate) fn two_parts() -> Vec<u8> {
    [vec![1; 8 << 20], vec![2; 5]].concat()
}
