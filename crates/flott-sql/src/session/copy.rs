//! `COPY … TO 'file'`: a query whose result is one file, which appears whole or not at all.

use flott_files::{FileSystem, Location, Replacement};
use flott_formats::{FileEncoder, Format, format_of_name};
use flott_plan::parse::ast::{CopyTo, Job};
use flott_runtime::Result as RunResult;
use flott_table::{ChangeBatch, TableOptions};

use super::job::{Destination, PlannedJob};
use super::settings::job_options;
use super::state::SessionState;
use crate::{Error, Place, Result};

/// The options under which `FROM 'file'` and other programs read the same values back.
const DEFAULTS: [(&str, &str); 5] = [
    ("csv.header", "true"),
    ("csv.quote-empty", "true"),
    ("parquet.utc-timezone", "true"),
    ("parquet.write.typed-timestamps", "true"),
    ("avro.timestamp_mapping.legacy", "false"),
];

pub(super) struct CopyTarget {
    file_system: FileSystem,
    location: Location,
    format: Format,
}

impl SessionState {
    pub(super) fn plan_copy(&mut self, copy: &CopyTo, place: Place) -> Result<PlannedJob> {
        let mut job = self.plan(&Job::Query(Box::new(copy.query.clone())), place)?;
        if !job.graph.is_bounded() || job_options(&self.settings)?.processes() > 1 {
            return Err(Error::unsupported("COPY of an endless query, or on a cluster")
                .with_hint("INSERT INTO a 'filesystem' table"));
        }
        let result = job.result.as_mut().ok_or_else(|| Error::internal("a query has no result"))?;
        let (file_system, location) = (
            FileSystem::new(&self.settings),
            Location::parse(&copy.path.text).map_err(flott_runtime::Error::from)?,
        );
        if flott_files::is_compressed(location.name()) {
            return Err(Error::unsupported("COPY to a compressed file")
                .with_hint("Parquet is compressed within")
                .at(copy.path.place));
        }
        Replacement::check(&location)
            .map_err(|error| Error::from(flott_runtime::Error::from(error)).at(copy.path.place))?;
        let mut given =
            Vec::from_iter(copy.options.iter().map(|option| (option.key.text.clone(), option.value.clone())));
        let by_name = format_of_name(location.name());
        let name = given.iter().find(|(key, _)| key == "format").map(|(_, name)| name.clone());
        let name = name.or(by_name.map(|(name, _)| name.to_owned())).ok_or_else(|| {
            Error::invalid("the file's name does not tell its format")
                .with_hint("add (FORMAT csv), or json, parquet, orc or avro")
                .at(copy.path.place)
        })?;
        let delimiter = by_name.and_then(|(_, delimiter)| Some(("csv.field-delimiter", delimiter?)));
        let defaults =
            DEFAULTS.into_iter().chain(delimiter).filter(|(key, _)| key.split('.').next() == Some(&name));
        for (key, value) in defaults.chain([("format", &*name)]) {
            if given.iter().all(|(own, _)| own != key) {
                given.push((key.to_owned(), value.to_owned()));
            }
        }
        let options: TableOptions = given.iter().map(|(key, value)| (key, value)).collect();
        let format = Format::from_options(&options, "format", &result.heading.schema, &file_system)?;
        format.file_encoder()?;
        self.warnings.extend(options.finish()?);
        result.destination = Destination::File(CopyTarget { file_system, location, format });
        Ok(job)
    }
}

impl CopyTarget {
    pub(super) fn start(&self) -> RunResult<CopyWriter> {
        let (encoder, file) =
            (self.format.file_encoder()?, Replacement::start(&self.file_system, &self.location)?);
        Ok(CopyWriter { encoder, file, rows: 0 })
    }
}

/// Leaves nothing behind unless it is finished.
pub(super) struct CopyWriter {
    encoder: Box<dyn FileEncoder>,
    file: Replacement,
    rows: u64,
}

impl CopyWriter {
    pub(super) fn write(&mut self, batch: &ChangeBatch) -> RunResult<()> {
        let mut bytes = Vec::new();
        self.encoder.encode(batch, &mut bytes)?;
        self.rows += batch.len() as u64;
        Ok(self.file.write(&bytes)?)
    }

    /// Gives the number of rows.
    pub(super) fn finish(mut self) -> RunResult<u64> {
        let mut bytes = Vec::new();
        self.encoder.finish(&mut bytes)?;
        self.file.write(&bytes).and_then(|()| self.file.finish())?;
        Ok(self.rows)
    }
}
