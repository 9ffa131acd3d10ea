//! One host's waiting entries, by priority and then in order, in memory or spilled to a file.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use super::spill::{Load, Loaded, Spill};
use crate::job::folder::entry;

/// Where the entries of all the queues are.
#[derive(Default)]
pub struct Usage {
    /// The bytes that a spill would move.
    pub in_memory: usize,
    lanes_on_disk: usize,
    file_length: u64,
}

impl Usage {
    /// Takes the newest entries of `queues`, and gives them their places in the file.
    pub fn spill<'q>(&mut self, queues: impl Iterator<Item = &'q mut Queue>) -> Spill {
        let mut spill = Spill::at(if self.lanes_on_disk == 0 { 0 } else { self.file_length });
        for lane in queues.flat_map(|queue| &mut queue.lanes).filter(|lane| !lane.newest.is_empty()) {
            let previous_end = lane.on_disk.as_ref().map(|on_disk| on_disk.last_end);
            let extent = spill.add(std::mem::take(&mut lane.newest), previous_end);
            self.lanes_on_disk += usize::from(previous_end.is_none());
            lane.on_disk.get_or_insert(OnDisk { unread: extent.clone(), last_end: 0 }).last_end = extent.end;
        }
        (self.in_memory, self.file_length) = (0, spill.end);
        spill
    }
}

#[derive(Default)]
pub struct Queue {
    /// None is empty, and the highest priority is last.
    lanes: Vec<Lane>,
}

/// The entries of one priority: first those that were read ahead, then those on disk, then the newest.
#[derive(Default)]
struct Lane {
    priority: i64,
    read_ahead: VecDeque<u8>,
    on_disk: Option<OnDisk>,
    newest: VecDeque<u8>,
}

/// Each spill adds an extent to a lane. They are linked in the file, so this stays the same size however many there are.
struct OnDisk {
    /// What is left of the first extent.
    unread: Range<u64>,
    last_end: u64,
}

pub enum Popped {
    Entry(Vec<u8>),
    OnDisk(Load),
}

impl Queue {
    /// Above the priority of any request.
    pub const FRONT: i64 = i64::MAX;

    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    pub fn push(&mut self, priority: i64, entry: &[u8], usage: &mut Usage) {
        let at = self.find(priority).unwrap_or_else(|at| {
            // Most hosts of a broad crawl have one lane, and the default would make room for four.
            self.lanes.reserve_exact(usize::from(self.lanes.is_empty()));
            self.lanes.insert(at, Lane { priority, ..Lane::default() });
            at
        });
        self.lanes[at].newest.extend(entry);
        usage.in_memory += entry.len();
    }

    /// After [`Popped::OnDisk`], the next call must wait for [`Queue::loaded`].
    pub fn pop(&mut self, usage: &mut Usage, read_ahead: usize) -> io::Result<Option<Popped>> {
        let Some(lane) = self.lanes.last_mut() else { return Ok(None) };
        let entry = match &lane.on_disk {
            _ if !lane.read_ahead.is_empty() => entry::read(&mut lane.read_ahead)?,
            Some(on_disk) => {
                let load = Load { priority: lane.priority, unread: on_disk.unread.clone(), read_ahead };
                return Ok(Some(Popped::OnDisk(load)));
            }
            None => entry::read(&mut lane.newest).inspect(|entry| usage.in_memory -= entry.len())?,
        };
        self.lanes.pop_if(|lane| lane.is_empty());
        Ok(Some(Popped::Entry(entry)))
    }

    pub fn loaded(&mut self, Loaded { priority, unread, read_ahead }: Loaded, usage: &mut Usage) {
        let Ok(at) = self.find(priority) else { return };
        let lane = &mut self.lanes[at];
        lane.read_ahead = read_ahead.into();
        let rest = lane.on_disk.take().filter(|on_disk| unread.start != on_disk.last_end);
        lane.on_disk = rest.map(|on_disk| OnDisk { unread, ..on_disk });
        usage.lanes_on_disk -= usize::from(lane.on_disk.is_none());
        if lane.is_empty() {
            self.lanes.remove(at);
        }
    }

    fn find(&self, priority: i64) -> Result<usize, usize> {
        self.lanes.binary_search_by_key(&priority, |lane| lane.priority)
    }
}

impl Lane {
    fn is_empty(&self) -> bool {
        self.read_ahead.is_empty() && self.on_disk.is_none() && self.newest.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use super::super::spill::SpillFile;
    use super::*;
    use crate::model::Request;

    #[test]
    fn order_is_by_priority_then_age_whatever_is_spilled() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut file, mut usage) = (SpillFile::new(std::env::temp_dir()), Usage::default());
        let (mut queue, mut model) = (Queue::default(), Vec::new());
        let mut loading: Option<Loaded> = None;
        for id in 0..6000 {
            if rng.u8(..10) == 0 {
                file.write(usage.spill(std::iter::once(&mut queue))).unwrap();
            }
            // The queue grows and drains by turns. Pushes and spills also come between a load and its end.
            if rng.u8(..10) < if id / 500 % 2 == 0 { 7 } else { 2 } {
                let url = format!("http://a.test/{}", "x".repeat(rng.usize(..900)));
                let (priority, mut bytes) = (rng.i64(-1..2), Vec::new());
                entry::write(&mut Default::default(), &mut Request::get(url.parse().unwrap()), &mut bytes).unwrap();
                entry::set_id(&mut bytes, id);
                queue.push(priority, &bytes, &mut usage);
                model.push((priority, Reverse(id), bytes));
                model.sort();
            } else if let Some(loaded) = loading.take() {
                queue.loaded(loaded, &mut usage);
            } else {
                let popped = queue.pop(&mut usage, rng.usize(..3000)).unwrap().map(|popped| match popped {
                    Popped::Entry(entry) => entry,
                    Popped::OnDisk(load) => {
                        let (entry, loaded) = file.load(load).unwrap();
                        loading = Some(loaded);
                        entry
                    }
                });
                assert_eq!(popped, model.pop().map(|(.., bytes)| bytes));
            }
        }
    }
}
