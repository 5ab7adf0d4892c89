//! A best-fit allocator that grows upwards from address 0.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub(super) struct Heap {
    /// The end of the highest block in use.
    pub top: u64,
    /// The holes below it, as `start -> bytes` and as `(bytes, start)`.
    holes: BTreeMap<u64, u64>,
    holes_by_size: BTreeSet<(u64, u64)>,
}

impl Heap {
    pub fn take(&mut self, bytes: u64) -> u64 {
        let Some(&(size, start)) = self.holes_by_size.range((bytes, 0)..).next() else {
            self.top += bytes;
            return self.top - bytes;
        };
        self.close(start, size);
        if size > bytes {
            self.open(start + bytes, size - bytes);
        }
        start
    }

    pub fn give_back(&mut self, mut start: u64, bytes: u64) {
        let mut end = start + bytes;
        if let Some((&below, &size)) = self.holes.range(..start).next_back().filter(|(at, size)| *at + *size == start) {
            self.close(below, size);
            start = below;
        }
        if let Some(&size) = self.holes.get(&end) {
            self.close(end, size);
            end += size;
        }
        if end == self.top {
            self.top = start;
        } else {
            self.open(start, end - start);
        }
    }

    fn open(&mut self, start: u64, bytes: u64) {
        self.holes.insert(start, bytes);
        self.holes_by_size.insert((bytes, start));
    }

    fn close(&mut self, start: u64, bytes: u64) {
        self.holes.remove(&start);
        self.holes_by_size.remove(&(bytes, start));
    }
}
