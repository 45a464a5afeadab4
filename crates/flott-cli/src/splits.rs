//! `flott splits`.

use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;

use flott_files::{
    BlockMap, Charset, Delimiter, FileSplit, FileSystem, Location, RecordReader, TextOptions,
    is_splittable_text, plan_splits,
};
use serde_json::Value;

use crate::failure::Result;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The number of workers [default: the number of cores]
    #[arg(short, long, value_name = "N")]
    parallelism: Option<NonZeroUsize>,
    /// The text that ends a record [default: a line's end]
    #[arg(long, value_name = "D", value_parser = Delimiter::new, allow_hyphen_values = true)]
    delimiter: Option<Delimiter>,
    /// The encoding of files without a byte order mark
    #[arg(long, value_name = "NAME", value_parser = Charset::named, default_value = "UTF-8")]
    charset: Charset,
    /// Do not cut files finer than this
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "0")]
    min_split: usize,
    /// Refuse a record that is longer than this [default: 64mb]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_record: Option<usize>,
    /// Also read each split, and show its records
    #[arg(long)]
    records: bool,
    /// Print one JSON object for each split
    #[arg(long)]
    json: bool,
    /// Files and folders, local or remote
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<String>,
}

fn size(text: &str) -> Result<usize, &'static str> {
    let bytes = flott_runtime::parse_size(text).and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or("a size is a number of bytes, or has a unit as in 64mb")
}

pub(crate) fn run(args: &Args) -> Result {
    let (file_system, mut files) = (FileSystem::default(), Vec::new());
    for path in &args.paths {
        let listing = file_system.list(&Location::parse(path)?)?;
        files.extend(listing.into_iter().map(|status| file_system.input(status)));
    }
    let mut options = TextOptions { charset: args.charset, ..TextOptions::default() };
    options.max_record_bytes = args.max_record.unwrap_or(options.max_record_bytes);
    let parallelism = args.parallelism.map_or_else(std::thread::available_parallelism, Ok)?;
    let blocks = BlockMap::default();
    file_system.locate_blocks(files.iter().map(|file| file.location()), &blocks)?;
    let splits = plan_splits(&files, &blocks, parallelism, args.min_split as u64, |file| {
        is_splittable_text(file, &options)
    })?;

    let delimiter = args.delimiter.clone().unwrap_or_default();
    let mut out = BufWriter::new(io::stdout().lock());
    for split in &splits {
        let open = || RecordReader::open(&split.file, split.range.clone(), &delimiter, &options);
        let records = args.records.then(open).transpose()?;
        let hosts = blocks.hosts([(split.file.location(), &split.range)]);
        if args.json {
            write_json(&mut out, split, &hosts, records)?;
        } else {
            write_text(&mut out, split, &hosts, records)?;
        }
    }
    Ok(out.flush()?)
}

fn write_text(
    out: &mut impl Write,
    FileSplit { file, range }: &FileSplit,
    hosts: &[String],
    records: Option<RecordReader>,
) -> Result {
    let hosts = if hosts.is_empty() { String::new() } else { format!(" on {}", hosts.join(", ")) };
    writeln!(out, "{} {}+{}{hosts}", file.location(), range.start, range.end - range.start)?;
    if let Some(mut records) = records {
        while let Some(record) = records.next_record()? {
            writeln!(out, "  {}", Value::from(record))?;
        }
    }
    Ok(())
}

/// Writes the records as they are read, since a split may not fit in memory.
fn write_json(
    out: &mut impl Write,
    FileSplit { file, range }: &FileSplit,
    hosts: &[String],
    records: Option<RecordReader>,
) -> Result {
    let path = Value::from(file.location().to_string());
    write!(out, r#"{{"path":{path},"start":{},"length":{}"#, range.start, range.end - range.start)?;
    if !hosts.is_empty() {
        write!(out, r#","hosts":{}"#, Value::from(hosts))?;
    }
    if let Some(mut records) = records {
        write!(out, r#","records":["#)?;
        let mut comma = "";
        while let Some(record) = records.next_record()? {
            write!(out, "{comma}{}", Value::from(record))?;
            comma = ",";
        }
        write!(out, "]")?;
    }
    Ok(writeln!(out, "}}")?)
}
