//! URLs and IPv4 addresses.

use std::fmt::Write;
use std::net::Ipv4Addr;

use flott_table::text::java_trim;
use flott_table::types::Kind;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::encoding::of_integer;
use super::rewriting;
use crate::Result;
use crate::expr::Expr;
use crate::function::{Call, Family, Param};

pub(in crate::function) const FUNCTIONS: Family = &[
    ("PARSE_URL", parse_url),
    ("URL_ENCODE", |call| rewriting(call, |_| Kind::STRING.nullable(), url_encode)),
    ("URL_DECODE", |call| rewriting(call, |_| Kind::STRING.nullable(), url_decode)),
    ("INET_ATON", inet_aton),
    ("INET_NTOA", |call| {
        of_integer(call, |out, number| write!(out, "{}", Ipv4Addr::from_bits(number.try_into().ok()?)).ok())
    }),
];

fn url_encode(text: &str, out: &mut String) -> Option<()> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'*').remove(b'_');
    for (index, word) in text.split(' ').enumerate() {
        out.extend((index > 0).then_some('+'));
        out.extend(utf8_percent_encode(word, ESCAPED));
    }
    Some(())
}

fn url_decode(text: &str, out: &mut String) -> Option<()> {
    let is_escape =
        |rest: &str| rest.as_bytes().get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    let valid = text.split('%').skip(1).all(is_escape);
    valid.then(|| out.push_str(&percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy()))
}

/// The parts of a URL as `java.net.URL` cuts them: as written, with nothing normalised.
struct Url<'a> {
    protocol: &'static str,
    authority: Option<&'a str>,
    user: Option<&'a str>,
    host: &'a str,
    /// The path and the query.
    file: &'a str,
    path: &'a str,
    query: Option<&'a str>,
    fragment: Option<&'a str>,
}

fn cut(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
}

impl<'a> Url<'a> {
    fn parse(text: &'a str) -> Option<Url<'a>> {
        let (scheme, rest) = java_trim(text).split_once(':')?;
        let protocol = ["http", "https", "ftp", "file", "mailto"]
            .into_iter()
            .find(|known| scheme.eq_ignore_ascii_case(known))?;
        let (rest, fragment) = cut(rest, '#');
        let (authority, file) = match rest.strip_prefix("//").filter(|rest| !rest.starts_with("//")) {
            Some(rest) => {
                let (authority, file) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
                (Some(authority), file)
            }
            None => (None, rest),
        };
        let (user, address) = match cut(authority.unwrap_or(""), '@') {
            (address, None) => (None, address),
            (_, Some(address)) if address.contains('@') => (None, ""),
            (user, Some(address)) => (Some(user), address),
        };
        let host_end =
            if address.starts_with('[') { address.find(']')? + 1 } else { cut(address, ':').0.len() };
        let (host, port) = address.split_at(host_end);
        if !matches!(port, "" | ":") && port.strip_prefix(':')?.parse::<i32>().ok()? < -1 {
            return None;
        }
        let (path, query) = cut(file, '?');
        Some(Url { protocol, authority, user, host, file, path, query, fragment })
    }

    fn part(&self, name: &str) -> Option<&'a str> {
        match name {
            "PROTOCOL" => Some(self.protocol),
            "AUTHORITY" => self.authority,
            "USERINFO" => self.user,
            "HOST" => Some(self.host),
            "FILE" => Some(self.file),
            "PATH" => Some(self.path),
            "QUERY" => self.query,
            "REF" => self.fragment,
            _ => None,
        }
    }
}

fn parse_url(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Text], &[Param::Text])?;
    call.returning(Kind::STRING.nullable(), |args| {
        let (urls, names, keys) =
            (args.strings(0), args.strings(1), (args.operands.len() == 3).then(|| args.strings(2)));
        args.strict().strings(|row| {
            let part = Url::parse(urls.at(row))?.part(names.at(row))?;
            let Some(keys) = &keys else { return Some(part) };
            let value = part.split('&').find_map(|pair| pair.strip_prefix(keys.at(row))?.strip_prefix('='));
            value.filter(|_| names.at(row) == "QUERY")
        })
    })
}

/// In a short form such as `127.1`, the last number is the last byte.
fn address_number(text: &str) -> Option<i64> {
    let byte = |part: &str| part.parse::<u8>().ok().filter(|_| !part.starts_with('+')).map(i64::from);
    let mut parts = text.split('.');
    let last = byte(parts.next_back()?)?;
    parts.enumerate().try_fold(last, |sum, (index, part)| Some(sum | byte(part)? << [24, 16, 8].get(index)?))
}

fn inet_aton(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text], &[])?;
    call.returning(Kind::BigInt.nullable(), |args| {
        let texts = args.strings(0);
        args.strict().map(|row| address_number(texts.at(row)))
    })
}
