use std::collections::BTreeMap;
use std::task::Waker;
use std::time::{Duration, Instant};

use flott_state::{Environment, Layout};

use super::write_ahead::{SpareTime, WriteAhead};
use crate::{Dues, OverflowTable, Paged, Pager, Position, Result, StateTable, hash_bytes};

/// Each key is its own id.
struct Numbers {
    values: BTreeMap<u32, u8>,
    pager: Pager,
}

impl Paged for Numbers {
    fn pager(&mut self) -> &mut Pager {
        &mut self.pager
    }

    fn ids(&self) -> Vec<u32> {
        self.values.keys().copied().collect()
    }

    fn key(&self, id: u32, out: &mut Vec<u8>) -> Result<Position> {
        out.extend(id.to_le_bytes());
        Ok(Position::of_key(hash_bytes(&id.to_le_bytes())))
    }

    fn insert_key(&mut self, _: &[u8]) -> Result<u32> {
        unreachable!("nothing is read back")
    }

    fn write(&self, id: u32, out: &mut Vec<u8>) -> Result<Option<Dues>> {
        out.push(self.values[&id]);
        Ok(Some(Dues::NONE))
    }

    fn load(&mut self, _: &[u32], _: &mut [&[u8]]) -> Result<()> {
        unreachable!("nothing is read back")
    }

    fn clear(&mut self) -> Result<()> {
        unreachable!("memory is not short")
    }

    /// Enough for its changes to be noted.
    fn bytes(&self) -> usize {
        2 << 20
    }
}

fn stored(table: &StateTable) -> BTreeMap<u32, u8> {
    let (mut scan, mut stored) = (table.store().scan(Position::ALL).unwrap(), BTreeMap::new());
    while let Some(record) = scan.next_record().unwrap() {
        stored.insert(u32::from_le_bytes(record.key.try_into().unwrap()), record.value[0]);
    }
    stored
}

#[test]
fn a_snapshot_holds_the_same_when_keys_are_written_ahead() {
    let (environment, spare_time) = (Environment::new(1 << 30, Vec::new()), SpareTime::default());
    spare_time.set(true);
    let [table, overflow] = [(); 2].map(|()| StateTable::new(&environment, Layout::ByKey, 0..=u64::MAX));
    let (tables, account) =
        ((table.clone(), OverflowTable(overflow)), environment.account(Waker::noop().clone()));
    let schedule = WriteAhead::new(Some(Duration::ZERO), spare_time);
    let pager = Pager::new("numbers".into(), tables, account, Vec::new(), false, schedule);
    let (mut numbers, mut random) = (Numbers { values: BTreeMap::new(), pager }, fastrand::Rng::with_seed(1));
    for round in 0..8 {
        let before = stored(&table);
        for _ in 0..600 {
            let id = random.u32(..500);
            if random.u8(..4) > 0 {
                numbers.values.insert(id, random.u8(..));
                numbers.fetch(&[id], true).unwrap();
            } else if numbers.values.remove(&id).is_some() {
                numbers.pager.remove(id, &id.to_le_bytes());
            }
            numbers.as_cache().balance().unwrap();
        }
        // Passes go on until one has seen the last change.
        while round % 2 == 1 && numbers.pager.ids_with(super::pager::CHANGED).next().is_some() {
            numbers.as_cache().balance().unwrap();
        }
        if round % 2 == 1 {
            assert!(stored(&table) == numbers.values && before != numbers.values);
        }
        numbers.as_cache().store_changes().unwrap();
        assert_eq!(stored(&table), numbers.values, "round {round}");
        let now = Instant::now();
        numbers.pager.write_ahead.note_snapshot(now, now + Duration::from_secs(3600));
    }
}
