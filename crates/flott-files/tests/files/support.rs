use std::num::NonZeroUsize;
use std::path::Path;

use flott_files::{
    Delimiter, FileSplit, FileSystem, InputFile, RecordReader, Result, TextOptions, TextSource,
    is_splittable_text, plan_splits,
};
use flott_runtime::{NO_TIME, ReadStatus, Source, SplitOutput, SplitReader, Task};

/// Writes a file, with its folders, and lists it.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> InputFile {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
    let file_system = FileSystem::default();
    file_system.input(file_system.list(&path.into()).unwrap().remove(0))
}

pub(crate) fn plan(files: &[InputFile], parallelism: usize, options: &TextOptions) -> Vec<FileSplit> {
    let parallelism = NonZeroUsize::new(parallelism).unwrap();
    plan_splits(files, &Default::default(), parallelism, 0, |file| is_splittable_text(file, options)).unwrap()
}

pub(crate) fn read_split(split: &FileSplit, delimiter: &str, options: &TextOptions) -> Result<Vec<String>> {
    let delimiter = Delimiter::new(delimiter)?;
    let mut reader = RecordReader::open(&split.file, split.range.clone(), &delimiter, options)?;
    let mut records = Vec::new();
    while let Some(block) = reader.next_block()? {
        records.extend(delimiter.split(block).map(str::to_owned));
    }
    Ok(records)
}

/// The lines of `file`, read split by split.
pub(crate) fn read_lines(file: &InputFile, parallelism: usize, options: &TextOptions) -> Result<Vec<String>> {
    let splits = plan(std::slice::from_ref(file), parallelism, options);
    let lines: Result<Vec<_>> = splits.iter().map(|split| read_split(split, "\n", options)).collect();
    Ok(lines?.concat())
}

/// The naive model of a record reader.
pub(crate) fn whole_file_records(text: &str, delimiter: &str) -> Vec<String> {
    let records = text.split_terminator(delimiter);
    records
        .map(|r| if delimiter == "\n" { r.strip_suffix('\r').unwrap_or(r) } else { r }.to_owned())
        .collect()
}

/// Keeps what a reader emits.
#[derive(Default)]
pub(crate) struct Emitted(pub(crate) Vec<String>);

impl SplitOutput<String> for Emitted {
    fn push(&mut self, record: String, _timestamp: i64) -> flott_runtime::Result<()> {
        self.0.push(record);
        Ok(())
    }

    fn lend(&mut self, record: &String, timestamp: i64) -> flott_runtime::Result<()> {
        self.push(record.clone(), timestamp)
    }

    fn watermark(&mut self, _watermark: i64) -> flott_runtime::Result<()> {
        panic!("text has no watermarks")
    }
}

pub(crate) fn task() -> Task {
    Task::standalone("test", 0, 1)
}

/// Reads `count` records, or all if there are fewer. The reader must have been opened on this thread.
pub(crate) fn take(
    reader: &mut impl SplitReader<Record = String>,
    count: usize,
) -> flott_runtime::Result<Vec<String>> {
    let mut emitted = Emitted::default();
    while emitted.0.len() < count {
        match reader.poll(count - emitted.0.len(), &mut emitted)? {
            ReadStatus::Finished => break,
            ReadStatus::More => {}
            _ => std::thread::park(),
        }
    }
    Ok(emitted.0)
}

/// Every record of `source`, with a new reader made from the last one's position after every `step` records.
pub(crate) fn read_source(
    source: &TextSource,
    parallelism: usize,
    step: usize,
) -> flott_runtime::Result<Vec<String>> {
    let mut records = Vec::new();
    for mut split in source.discover(&mut Default::default(), parallelism)? {
        loop {
            let mut reader = source.open(split, NO_TIME, &task())?;
            let taken = take(&mut reader, step)?;
            let finished = taken.len() < step;
            records.extend(taken);
            split = reader.position();
            if finished {
                break;
            }
        }
    }
    Ok(records)
}
