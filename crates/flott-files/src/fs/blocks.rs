//! Which hosts hold which parts of files.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use flott_runtime::lock;

use crate::Location;

/// How a file is stored on a cluster's machines.
#[derive(Clone, Debug, Default)]
pub(crate) struct FileBlocks {
    /// In order, each with the hosts of its replicas.
    pub(crate) blocks: Vec<(Range<u64>, Vec<String>)>,
    /// Whether its writer has yet to close it.
    pub(crate) is_open: bool,
}

/// The blocks of the files that a source has last found. They are not worth a place in checkpoints, since replicas
/// move. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct BlockMap(Arc<Mutex<HashMap<Location, FileBlocks>>>);

impl BlockMap {
    pub(super) fn replace(&self, files: HashMap<Location, FileBlocks>) {
        *lock(&self.0) = files;
    }

    /// The size of a file's blocks, if it has several.
    pub fn block_bytes(&self, file: &Location) -> Option<u64> {
        match &lock(&self.0).get(file)?.blocks[..] {
            [(first, _), _, ..] => Some(first.end),
            _ => None,
        }
    }

    /// The hosts that hold the most of these parts of files, in the order of their names.
    pub fn hosts<'a>(&self, parts: impl IntoIterator<Item = (&'a Location, &'a Range<u64>)>) -> Vec<String> {
        let (files, mut held) = (lock(&self.0), BTreeMap::<&str, u64>::new());
        for (file, range) in parts {
            let blocks = files.get(file).map_or(&[][..], |file| &file.blocks);
            let blocks = &blocks[blocks.partition_point(|(block, _)| block.end <= range.start)..];
            for (block, hosts) in blocks.iter().take_while(|(block, _)| block.start < range.end) {
                let bytes = block.end.min(range.end).saturating_sub(block.start.max(range.start));
                hosts.iter().for_each(|host| *held.entry(host).or_default() += bytes);
            }
        }
        let most = held.values().copied().max();
        held.iter().filter(|(_, bytes)| Some(**bytes) == most).map(|(host, _)| (*host).to_owned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_belongs_to_the_hosts_that_hold_most_of_it() {
        let (map, file) = (BlockMap::default(), Location::parse("hdfs://name/file").unwrap());
        let blocks = [(0..10, "a b"), (10..20, "c b"), (20..24, "d")];
        let blocks = blocks.map(|(range, hosts)| (range, hosts.split(' ').map(str::to_owned).collect()));
        map.replace([(file.clone(), FileBlocks { blocks: blocks.into(), is_open: false })].into());
        let hosts = |range| map.hosts([(&file, &range)]).join(" ");
        assert_eq!(
            [0..10, 10..20, 8..14, 19..24, 0..24, 24..24].map(hosts),
            ["a b", "b c", "b", "d", "b", ""]
        );
        assert_eq!(map.block_bytes(&file), Some(10));
    }
}
