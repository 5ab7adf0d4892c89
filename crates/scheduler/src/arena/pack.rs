//! Gives blocks their offsets.
//!
//! Most bytes of a network pass straight from one job to the next. Those blocks form a chain, which is placed exactly:
//! each lies wholly above the one before, or far enough below it. The rest (skip connections, scratch space) go on a
//! heap at the bottom of the buffer, which is the floor that the chain must stay above.

use super::heap::Heap;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Block {
    pub bytes: u64,
    /// `None` for an input of the graph.
    pub written_by: Option<usize>,
    /// The count of jobs, for a block that outlives them all.
    pub last_job: usize,
    /// How far below a spent input it must begin, if it may run on into that.
    pub lead_bytes: Option<u64>,
    /// A spent input of the same size, which it may replace value by value.
    pub replaces: Option<usize>,
}

impl Block {
    fn next_job(&self) -> usize {
        self.written_by.map_or(0, |job| job + 1)
    }
}

pub(super) struct Packing {
    pub bytes: u64,
    /// By block; `None` for one that was left out.
    pub offsets: Vec<Option<u64>>,
    /// For a block that is written over an input, its bytes below that input.
    pub unshared_bytes: Vec<Option<u64>>,
}

/// The block that passes from one job to the next. Without one, `bytes` is 0.
#[derive(Clone, Copy, Default)]
struct Link {
    block: Option<usize>,
    bytes: u64,
    /// The least distance from its start up to the start of the link before.
    lead_bytes: u64,
    /// The top of the heap during the two jobs.
    floor: u64,
}

pub(super) fn pack(blocks: &[Block], jobs: usize, wanted: impl Fn(usize) -> bool) -> Packing {
    let mut packing = Packing { bytes: 0, offsets: vec![None; blocks.len()], unshared_bytes: vec![None; blocks.len()] };
    // Link `j` is read by job `j`. It is the largest block that the job before writes for that job alone.
    let mut chain = vec![Link::default(); jobs + 1];
    let mut others = Vec::new();
    for (id, block) in blocks.iter().enumerate().filter(|&(id, block)| block.bytes > 0 && wanted(id)) {
        let next_job = block.next_job();
        // Scaling a skip connection by a vector is better done where that lies.
        let stays_on_heap = block.replaces.is_some() && chain[next_job - 1].bytes < block.bytes;
        let link = &mut chain[next_job];
        if block.last_job == next_job && block.bytes > link.bytes && !stays_on_heap {
            let lead_bytes = block.lead_bytes.unwrap_or(block.bytes).min(block.bytes);
            others.extend(link.block);
            *link = Link { block: Some(id), bytes: block.bytes, lead_bytes, floor: 0 };
        } else {
            others.push(id);
        }
    }
    place_on_heap(blocks, others, &mut chain, &mut packing);
    place_chain(&mut chain, &mut packing);
    packing
}

fn place_on_heap(blocks: &[Block], mut starting: Vec<usize>, chain: &mut [Link], packing: &mut Packing) {
    let first_job = |id: usize| blocks[id].written_by.unwrap_or(0);
    let mut ending = starting.clone();
    // What lives longest goes lowest, so that the top falls as blocks end.
    starting.sort_by_key(|&id| (first_job(id), std::cmp::Reverse(blocks[id].last_job)));
    ending.sort_by_key(|&id| blocks[id].last_job);
    let (mut starting, mut ending) = (starting.into_iter().peekable(), ending.into_iter().peekable());
    let mut heap = Heap::default();
    let mut replaced = vec![false; blocks.len()];
    for job in 0..chain.len() {
        while let Some(id) = starting.next_if(|&id| first_job(id) == job) {
            // Links have no offset yet, so only a block on the heap is replaced.
            let inherited =
                blocks[id].replaces.and_then(|spent| packing.offsets[spent].inspect(|_| replaced[spent] = true));
            packing.unshared_bytes[id] = inherited.map(|_| 0);
            packing.offsets[id] = Some(inherited.unwrap_or_else(|| heap.take(blocks[id].bytes)));
        }
        chain[job..].iter_mut().take(2).for_each(|link| link.floor = link.floor.max(heap.top));
        while let Some(id) = ending.next_if(|&id| blocks[id].last_job == job) {
            if let Some(offset) = packing.offsets[id].filter(|_| !replaced[id]) {
                heap.give_back(offset, blocks[id].bytes);
            }
        }
    }
}

fn place_chain(chain: &mut [Link], packing: &mut Packing) {
    // An output that is much larger than its input must begin far enough below it to end within it.
    for place in 1..chain.len() {
        let growth = chain[place].bytes.saturating_sub(chain[place - 1].bytes);
        chain[place].lead_bytes = chain[place].lead_bytes.max(growth);
    }
    // Links that alternate between two halves always have room.
    let largest = chain.iter().map(|link| link.bytes).max().unwrap_or(0);
    let (mut too_small, mut enough) = (0, chain.iter().map(|link| link.floor).max().unwrap_or(0) + 2 * largest);
    let mut extremes = vec![[0; 2]; chain.len()];
    while enough - too_small > 1 {
        let bytes = too_small.midpoint(enough);
        *if find_extremes(chain, bytes, &mut extremes).is_some() { &mut enough } else { &mut too_small } = bytes;
    }
    find_extremes(chain, enough, &mut extremes);
    packing.bytes = enough;

    // The span of the link before.
    let mut before = 0..0;
    for (link, [lowest, highest]) in chain.iter().zip(extremes) {
        let offset = if highest >= before.end { highest } else { lowest };
        if let Some(block) = link.block {
            packing.offsets[block] = Some(offset);
            let shares = offset < before.end && offset + link.bytes > before.start;
            packing.unshared_bytes[block] = shares.then(|| before.start - offset);
        }
        before = if link.bytes > 0 { offset..offset + link.bytes } else { 0..0 };
    }
}

/// For each link, the lowest and highest offsets that leave room for all later links; `None` if there are none.
fn find_extremes(chain: &[Link], capacity_bytes: u64, extremes: &mut [[u64; 2]]) -> Option<()> {
    for (place, link) in chain.iter().enumerate().rev() {
        let (bottom, top) = (link.floor, capacity_bytes.checked_sub(link.bytes).filter(|&top| top >= link.floor)?);
        extremes[place] = match chain.get(place + 1).filter(|next| next.bytes > 0 && link.bytes > 0) {
            None => [bottom, top],
            Some(next) => {
                let [next_lowest, next_highest] = extremes[place + 1];
                let below =
                    next_highest.checked_sub(link.bytes).filter(|&most| most >= bottom).map(|most| [bottom, most]);
                let above = Some(bottom.max(next_lowest + next.lead_bytes))
                    .filter(|&least| least <= top)
                    .map(|least| [least, top]);
                [below.or(above)?[0], above.or(below)?[1]]
            }
        };
    }
    Some(())
}
