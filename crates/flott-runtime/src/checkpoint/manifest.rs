//! The file that makes a checkpoint exist: a line with the format and a checksum, and then JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{damaged, not_a_checkpoint};
use crate::message::{SegmentFile, WrittenFile};
use crate::storage::{join, sibling};
use crate::{Endpoint, Error, NodeId, Result, SinkIdentity, Storage};

pub(crate) const MANIFEST: &str = "_metadata";

/// Beside a job's checkpoints, the folder of the segments that they share.
pub(crate) const SHARED: &str = "_shared";

const MAGIC: &str = "flott-checkpoint";
pub(crate) const FORMAT_VERSION: u32 = 2;

/// Stands in a manifest's place, to take an id from a run that is to be fenced off.
pub(super) const CLAIM: &[u8] = b"flott-claim\n";

/// The first release wrote none of the fields that follow `files`, nor those that follow an operator's `identity`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// From the first line.
    #[serde(skip)]
    pub(crate) format: u32,
    pub(crate) job: String,
    pub(crate) part: Option<String>,
    pub(crate) id: u64,
    pub(crate) run: String,
    pub(crate) key_groups: u32,
    pub(crate) taken_at: i64,
    pub(crate) end_of_input: bool,
    pub(crate) operators: Vec<OperatorEntry>,
    pub(crate) files: Vec<WrittenFile>,
    /// The run and the id of each checkpoint that `-s` has started this job from.
    pub(crate) ancestors: Option<Vec<(String, u64)>>,
    /// The `-s` of the run that wrote it.
    pub(crate) given: Option<String>,
    pub(crate) working_dir: Option<PathBuf>,
    /// The job's folder, if it is local.
    pub(crate) home: Option<PathBuf>,
    pub(crate) definition: Option<serde_json::Value>,
    #[serde(default)]
    pub(crate) segments: Vec<SegmentFile>,
    /// Whether those are in the folder that the job's checkpoints share, and not in this one's.
    #[serde(default)]
    pub(crate) is_incremental: bool,
}

/// What an operator is known by after the job has been edited.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Identity {
    /// From the uid, or from the kinds of this operator and the stateful ones upstream.
    pub(crate) lineage: String,
    /// Each way in which it can differ from others of its lineage.
    pub(super) hints: BTreeSet<String>,
    /// Its own label and those of the operators downstream.
    #[serde(default)]
    pub(super) feeds: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OperatorEntry {
    pub(crate) node: NodeId,
    pub(crate) name: String,
    pub(crate) uid: Option<String>,
    pub(crate) owner: String,
    pub(crate) identity: Identity,
    pub(crate) label: Option<String>,
    pub(crate) endpoint: Option<Endpoint>,
    #[serde(default)]
    pub(crate) facts: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) was_bounded: bool,
    /// Whether the checkpoint's commit has output of this sink.
    #[serde(default)]
    pub(crate) has_pending: bool,
}

impl OperatorEntry {
    /// The operator as messages name it.
    pub(crate) fn title(&self) -> String {
        format!(
            "'{}'{}",
            self.name,
            self.uid.as_ref().map(|uid| format!(" (uid '{uid}')")).unwrap_or_default()
        )
    }
}

/// What stands in a checkpoint folder's manifest.
pub(crate) enum ManifestSlot {
    Empty,
    Claimed,
    Complete(Bytes),
}

impl ManifestSlot {
    pub(crate) fn read(storage: &dyn Storage, folder: &str) -> Result<Self> {
        Ok(match storage.read(&join(folder, MANIFEST))? {
            None => Self::Empty,
            Some(text) if text == CLAIM => Self::Claimed,
            Some(text) => Self::Complete(text),
        })
    }
}

impl Manifest {
    pub(crate) fn read(storage: &dyn Storage, folder: &str) -> Result<Self> {
        match ManifestSlot::read(storage, folder)? {
            ManifestSlot::Complete(text) => Self::parse(&text, folder),
            ManifestSlot::Empty | ManifestSlot::Claimed => Err(not_a_checkpoint(storage, folder)),
        }
    }

    /// Where its segments are, if it was read from `folder`.
    pub(crate) fn segment_folder(&self, folder: &str) -> String {
        if self.is_incremental { sibling(folder, SHARED) } else { folder.to_owned() }
    }

    /// Who an operator was when it wrote the checkpoint.
    pub(crate) fn identity_of(&self, entry: &OperatorEntry, resumable: bool) -> SinkIdentity {
        SinkIdentity { owner: entry.owner.clone(), run: self.run.clone(), resumable }
    }

    pub(crate) fn to_bytes(&self) -> Bytes {
        let json = format!("{:#}\n", serde_json::json!(self));
        format!("{MAGIC} {FORMAT_VERSION} {:032x}\n{json}", xxh3_128(json.as_bytes())).into()
    }

    fn parse(bytes: &[u8], folder: &str) -> Result<Self> {
        let location = join(folder, MANIFEST);
        let text = std::str::from_utf8(bytes).map_err(|why| damaged(&location, why))?;
        let (first_line, json) = text.split_once('\n').unwrap_or((text, ""));
        let [MAGIC, version, checksum] = first_line.split(' ').collect::<Vec<_>>()[..] else {
            return Err(damaged(
                &location,
                "it does not begin as flott's checkpoints do (Flink's cannot be read)",
            ));
        };
        let Some(format) = (1..=FORMAT_VERSION).find(|known| version == known.to_string()) else {
            return Err(Error::checkpoint(format_args!(
                "{location} has format version {version}, and this flott reads those up to {FORMAT_VERSION}"
            )));
        };
        if checksum != format!("{:032x}", xxh3_128(json.as_bytes())) {
            return Err(damaged(&location, "its checksum is wrong"));
        }
        let manifest = Self { format, ..serde_json::from_str(json).map_err(|why| damaged(&location, why))? };
        if manifest.key_groups == 0 { Err(damaged(&location, "it has no key groups")) } else { Ok(manifest) }
    }
}
