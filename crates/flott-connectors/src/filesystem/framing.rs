//! How a table's files end, by which a source knows one that is still being written.

use flott_files::{Charset, Delimiter, Framing, Quoting, TextOptions};
use flott_runtime::Result;

use flott_formats::Format;
use flott_table::TableOptions;

/// The format has checked the options.
pub(super) fn framing_of(format: &Format, options: &TableOptions) -> Result<Framing> {
    let flag = |key| Ok::<_, flott_runtime::Error>(options.flag(key)?.unwrap_or(false));
    let text = |key| {
        let charset = options.get(key).map(Charset::named).transpose()?.unwrap_or(Charset::UTF_8);
        Ok::<_, flott_runtime::Error>(TextOptions { charset, ..TextOptions::default() })
    };
    Ok(match format.name() {
        "parquet" => Framing::Parquet,
        "orc" => Framing::Orc,
        "avro" => Framing::Avro,
        "json" if flag("json.multi-line")? => Framing::Unknown,
        "raw" => Framing::records(Delimiter::default(), text("raw.charset")?),
        "csv" => {
            let quote = options.get("csv.quote-character").unwrap_or("\"");
            let quote = (!flag("csv.disable-quote-character")?).then_some(quote);
            let escape = options.get("csv.escape-character");
            if quote.iter().chain(&escape).any(|symbol| !symbol.is_ascii()) {
                return Ok(Framing::Unknown);
            }
            let byte = |symbol: Option<&str>| symbol?.bytes().next();
            let title_lines: u64 = options.number("csv.skip-lines")?.unwrap_or(0);
            Framing::Records {
                delimiter: Delimiter::default(),
                options: text("csv.charset")?,
                quoting: Some(Quoting { quote: byte(quote), escape: byte(escape) }),
                leading_lines: title_lines.saturating_add(flag("csv.header")?.into()),
            }
        }
        _ => Framing::records(Delimiter::default(), TextOptions::default()),
    })
}
