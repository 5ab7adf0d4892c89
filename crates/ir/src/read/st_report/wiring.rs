//! Resolves the table's connections. Long names are shortened there, and a row may have several outputs, so one name
//! may stand for several tensors.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

use super::assumptions::Assumptions;
use super::fit;
use super::kind::Kind;
use super::layers::Layer;
use crate::read::order::check_node_count;
use crate::read::{ReadError, ReadResult};

/// How many different shapes are remembered for one name.
const SHAPES_KEPT: usize = 128;
/// The most operands that are chosen together, and the most choices tried for them.
const JOINT_OPERANDS: usize = 16;
const JOINT_TRIALS: usize = 512;
/// Every layer but an output has a reader, so one that has none yet is the likelier source.
const SECOND_READER_ODDITY: u32 = 3;
/// How much of a row's name and operator its further outputs repeat.
const REPEATED_BYTES: usize = 64;

/// Layers of one name that no reader can tell apart, oldest first.
struct Alike {
    all: Vec<usize>,
    unread: Vec<usize>,
}

/// A possible operand.
#[derive(Clone, Copy)]
struct Candidate {
    place: usize,
    oddity: u32,
    is_read: bool,
}

#[derive(Default)]
struct Connector {
    layers: Vec<Layer>,
    /// The most recent first.
    by_name: HashMap<String, VecDeque<Alike>>,
}

/// A layer for each output of each row, with its `inputs`. Whatever is computed from constants alone is a constant.
pub(super) fn connect(rows: Vec<Layer>, assumptions: &mut Assumptions) -> ReadResult<Vec<Layer>> {
    check_node_count(rows.iter().map(|row| 1 + row.further_dims.len()).sum())?;
    let mut connector = Connector::default();
    for mut row in rows {
        row.inputs = connector.operands(&row, assumptions)?;
        connector.fold(&mut row, assumptions);
        connector.add(row);
    }
    Ok(connector.layers)
}

impl Connector {
    fn operands(&mut self, row: &Layer, assumptions: &mut Assumptions) -> ReadResult<Vec<usize>> {
        let mut inputs = Vec::with_capacity(row.sources.len());
        for sources in row.sources.chunks(JOINT_OPERANDS) {
            let shortlist = |(position, source): (usize, &String)| self.shortlist(row, inputs.len() + position, source);
            let shortlists: Vec<_> = sources.iter().enumerate().map(shortlist).collect::<ReadResult<_>>()?;
            let mut chosen = Vec::new();
            let is_whole = sources.len() == row.sources.len();
            if !(is_whole && self.complete(row, &shortlists, &mut chosen, &mut { JOINT_TRIALS })) {
                for shortlist in &shortlists {
                    let untaken = shortlist.iter().find(|candidate| !is_taken(candidate, &chosen));
                    chosen.push(*untaken.unwrap_or(&shortlist[0]));
                }
            }
            let is_open = |(candidate, shortlist): (&Candidate, &Vec<Candidate>)| {
                let layer = &self.layers[candidate.place];
                let is_rival =
                    |other: &Candidate| !is_taken(other, &chosen) && self.layers[other.place].line != layer.line;
                candidate.is_read && layer.kind != Kind::Constant && shortlist.iter().any(is_rival)
            };
            if chosen.iter().zip(&shortlists).any(is_open) {
                assumptions.note(&row.name, "that a shortened name means the nearest layer that fits");
            }
            for (source, candidate) in sources.iter().zip(chosen) {
                self.mark_read(source, candidate.place);
                inputs.push(candidate.place);
            }
        }
        Ok(inputs)
    }

    /// The layers that `name` may mean as the operand at `position`, the likeliest first. There is at least one.
    fn shortlist(&self, row: &Layer, position: usize, name: &str) -> ReadResult<Vec<Candidate>> {
        let Some(groups) = self.by_name.get(name) else {
            let error = ReadError::new(format!("it is connected to '{name}', which is no layer above it"));
            return Err(row.locate(error.remedy("give the report as the tool wrote it")));
        };
        let wanted = row.sources.len().min(JOINT_OPERANDS) + 1;
        let mut shortlist = Vec::new();
        for Alike { all, unread } in groups {
            let latest = &self.layers[all[all.len() - 1]];
            let oddity = if groups.len() == 1 { Some(0) } else { fit::oddity(row, position, latest) };
            let Some(oddity) = oddity else { continue };
            // Constants are listed long before their readers, so being unread says nothing for them.
            let unread_oddity = oddity + if latest.kind == Kind::Constant { SECOND_READER_ODDITY } else { 0 };
            let unread = &unread[unread.len().saturating_sub(wanted)..];
            shortlist.extend(unread.iter().map(|&place| Candidate { place, oddity: unread_oddity, is_read: false }));
            let read = all.iter().rev().filter(|place| !unread.contains(place)).take(wanted);
            let oddity = unread_oddity + SECOND_READER_ODDITY;
            shortlist.extend(read.map(|&place| Candidate { place, oddity, is_read: true }));
        }
        shortlist
            .sort_by_key(|candidate| (candidate.oddity, Reverse(self.layers[candidate.place].line), candidate.place));
        if shortlist.is_empty() {
            // Lowering the layer says why the nearest does not fit.
            shortlist.extend(groups[0].all.last().map(|&place| Candidate { place, oddity: 0, is_read: false }));
        }
        Ok(shortlist)
    }

    /// Extends `chosen` to the likeliest different operands that give the row's shape, or leaves it as it was.
    fn complete(&self, row: &Layer, lists: &[Vec<Candidate>], chosen: &mut Vec<Candidate>, trials: &mut usize) -> bool {
        let Some(shortlist) = lists.get(chosen.len()) else {
            return fit::together(row, &Vec::from_iter(chosen.iter().map(|operand| &self.layers[operand.place])));
        };
        for candidate in shortlist {
            if *trials == 0 || shortlist.len() > 1 && is_taken(candidate, chosen) {
                continue;
            }
            *trials -= 1;
            chosen.push(*candidate);
            if self.complete(row, lists, chosen, trials) {
                return true;
            }
            chosen.pop();
        }
        false
    }

    fn mark_read(&mut self, name: &str, place: usize) {
        for Alike { unread, .. } in self.by_name.get_mut(name).into_iter().flatten() {
            if let Some(back) = unread.iter().rev().take(2 * JOINT_OPERANDS).position(|&other| other == place) {
                unread.remove(unread.len() - 1 - back);
                return;
            }
        }
    }

    /// Work on constants is done ahead of time. The result keeps the stored type, so a dequantisation vanishes.
    fn fold(&self, row: &mut Layer, assumptions: &mut Assumptions) {
        let Some(&first) = row.inputs.first() else { return };
        if row.inputs.iter().all(|&input| self.layers[input].kind == Kind::Constant) {
            if row.kind.multiplies() && row.macc.is_some_and(|macc| macc > 0) {
                assumptions.note(&row.name, "that work on constants alone is done ahead of time");
            }
            let stored = &self.layers[first];
            (row.kind, row.parameters, row.parameter_bytes) =
                (Kind::Constant, stored.parameters, stored.parameter_bytes);
        }
    }

    fn add(&mut self, mut row: Layer) {
        if let (Some(&source), "dequantizelinear") = (row.inputs.first(), row.operator().as_str()) {
            self.layers[source].opens_pair = self.layers[source].operator() == "quantizelinear";
        }
        let (first, name) = (self.layers.len(), row.name.clone());
        let clipped = |text: &str| text[..text.floor_char_boundary(REPEATED_BYTES)].to_owned();
        let further = |(index, dims)| Layer {
            line: row.line,
            name: format!("{}:{index}", clipped(&name)),
            kind: if row.kind == Kind::Constant { Kind::Constant } else { Kind::FurtherOutput },
            original: clipped(&row.original),
            dims,
            inputs: vec![first],
            ..Layer::default()
        };
        let further: Vec<Layer> = (1..).zip(std::mem::take(&mut row.further_dims)).map(further).collect();
        self.layers.push(row);
        self.layers.extend(further);

        let (layers, groups) = (&self.layers, self.by_name.entry(name).or_default());
        // Backwards, so that a row's outputs are taken in their order.
        for place in (first..layers.len()).rev() {
            let known = groups.iter().position(|group| are_alike(&layers[group.all[0]], &layers[place]));
            let mut group = known.and_then(|at| groups.remove(at)).unwrap_or(Alike { all: vec![], unread: vec![] });
            group.all.push(place);
            group.unread.push(place);
            groups.push_front(group);
            groups.truncate(SHAPES_KEPT);
        }
    }
}

fn is_taken(candidate: &Candidate, chosen: &[Candidate]) -> bool {
    chosen.iter().any(|taken| taken.place == candidate.place)
}

fn are_alike(a: &Layer, b: &Layer) -> bool {
    let is_constant = |layer: &Layer| layer.kind == Kind::Constant;
    let converts = a.kind == Kind::Conversion || b.kind == Kind::Conversion;
    a.dims == b.dims && is_constant(a) == is_constant(b) && (!converts || a.original == b.original)
}
