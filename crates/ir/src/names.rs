//! Nodes' names as reports shorten them, and the way back from any such form to the node.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::{Graph, NodeId};

/// Stands for the middle of a name that is too long.
pub const ELLIPSIS: char = '…';

/// A name without what exporters repeat in its path, and then also without the operator that PyTorch ends a path with.
/// `/features/features.2/conv/conv.0/Clip` is `features.2/conv.0/Clip`, and then `features.2/conv.0`.
pub fn short_forms(name: &str) -> [String; 2] {
    // TFLite joins the names of fused layers with semicolons; a colon starts the mark of an inserted command.
    let (path, mark) = name.split_at(name.rfind(':').filter(|&at| !name[at..].contains('/')).unwrap_or(name.len()));
    let path = path.split(';').next().unwrap_or(path);
    let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    let is_repeated = |at: usize| {
        parts.get(at + 1).and_then(|next| next.strip_prefix(parts[at])).is_some_and(|rest| rest.starts_with('.'))
    };
    let kept: Vec<&str> = (0..parts.len()).filter(|&at| !is_repeated(at)).map(|at| parts[at]).collect();
    let is_operator = |part: &str| part.starts_with(char::is_uppercase) && part.chars().all(char::is_alphabetic);
    let dropped = match kept[..] {
        [] => return [name.into(), name.into()],
        [_, .., "Conv"] => [1, 1],
        [_, .., last] if is_operator(last) => [0, 1],
        _ => [0, 0],
    };
    dropped.map(|parts| kept[..kept.len() - parts].join("/") + mark)
}

/// Things by their names, in full or as a report prints them.
pub struct Names<'a, T> {
    named: Vec<(&'a str, T)>,
    /// Where each group ends in `named`.
    group_ends: Vec<usize>,
    /// Places in `named`: by the full name, and by each of its [`short_forms`].
    by_form: [HashMap<Cow<'a, str>, Vec<usize>>; 3],
}

/// Why a name stands for no one thing.
#[derive(Debug, PartialEq)]
pub enum Miss<'a> {
    Unknown {
        nearest: Option<&'a str>,
    },
    /// Two of the full names that it could be short for.
    Ambiguous([&'a str; 2]),
}

impl<'a, T: Copy + PartialEq> Names<'a, T> {
    /// Of things with one full name, the first wins.
    pub fn new(named: impl IntoIterator<Item = (&'a str, T)>) -> Self {
        Self { named: Vec::new(), group_ends: Vec::new(), by_form: Default::default() }.then(named)
    }

    /// Adds a group whose short forms count only where none of the earlier ones matches. A table makes its names
    /// differ only from each other.
    pub fn then(mut self, named: impl IntoIterator<Item = (&'a str, T)>) -> Self {
        for (name, thing) in named {
            if self.by_form[0].contains_key(name) {
                continue;
            }
            let [longer, shorter] = short_forms(name);
            for (places, form) in self.by_form.iter_mut().zip([name.into(), longer.into(), shorter.into()]) {
                places.entry(form).or_default().push(self.named.len());
            }
            self.named.push((name, thing));
        }
        self.group_ends.push(self.named.len());
        self
    }

    pub fn find(&self, typed: &str) -> Result<T, Miss<'a>> {
        let bare = without_count(typed.trim());
        if let Some(places) = [typed, typed.trim(), bare].into_iter().find_map(|name| self.by_form[0].get(name)) {
            return Ok(self.named[places[0]].1);
        }
        let whole = self.by_form[1..].iter().filter_map(|places| places.get(bare).cloned());
        // It is the shortest form that loses its middle, and only where that saves room.
        let cut = bare.split_once(ELLIPSIS).into_iter().flat_map(|(head, tail)| {
            let fits = move |form: &str| {
                form.chars().count() > bare.chars().count() && form.starts_with(head) && form.ends_with(tail)
            };
            self.by_form.iter().rev().map(move |places| {
                places.iter().filter(|(form, _)| fits(form)).flat_map(|(_, places)| places).copied().collect()
            })
        });
        let matches: Vec<Vec<usize>> = whole.chain(cut).collect();
        let within =
            |&end: &usize| matches.iter().map(move |all| Vec::from_iter(all.iter().copied().filter(|&it| it < end)));
        let mut places = self
            .group_ends
            .iter()
            .flat_map(within)
            .find(|places| !places.is_empty())
            .ok_or_else(|| Miss::Unknown { nearest: nearest(typed, self.named.iter().map(|(name, _)| *name)) })?;
        places.sort_unstable();
        let (name, thing) = self.named[places[0]];
        match places.iter().map(|&place| self.named[place]).find(|other| other.1 != thing) {
            Some((other, _)) => Err(Miss::Ambiguous([name, other])),
            None => Ok(thing),
        }
    }
}

impl Miss<'_> {
    /// The cause and the remedy, where `typed` was to name a node.
    pub fn of_node(&self, typed: &str) -> (String, String) {
        match self {
            Self::Unknown { nearest } => {
                let guess = nearest.map(|guess| format!("did you mean '{guess}'? ")).unwrap_or_default();
                (format!("the model has no node '{typed}'"), guess + "`npusim inspect` lists the nodes")
            }
            Self::Ambiguous([one, other]) => (
                format!("'{typed}' is short for several nodes"),
                format!("give one in full, such as '{one}' or '{other}'"),
            ),
        }
    }
}

/// A row that stands for several commands has their count after the name of the first.
fn without_count(name: &str) -> &str {
    name.rsplit_once(" x").filter(|(_, count)| count.parse::<u64>().is_ok()).map_or(name, |(name, _)| name)
}

/// The candidate that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|candidate| (strsim::jaro_winkler(name, candidate), candidate));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

impl<'a, T: Copy + PartialEq> Names<'a, T> {
    /// Adds a graph's nodes. Each goes by its own name, by that of any node of the model's file that it stands for, and
    /// by its results'.
    pub fn then_nodes(self, graph: &'a Graph, thing: impl Fn(NodeId) -> T) -> Self {
        let nodes = || graph.node_ids().map(|id| (graph.node(id), thing(id)));
        let origins = nodes().flat_map(|(node, it)| node.origins.iter().map(move |origin| (origin.name.as_str(), it)));
        let results =
            nodes().flat_map(|(node, it)| node.outputs.iter().map(move |&id| (graph.tensor(id).name.as_str(), it)));
        self.then(nodes().map(|(node, it)| (node.name.as_str(), it))).then(origins).then(results)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_printed_form_leads_back() {
        let all =
            ["/net/net.1/conv/Conv", "/net/net.1/conv/Clip", "/net/net.2/Add", "/net/net.2/Mul", "a x2", "a", "b;c"];
        let names = Names::new(all.into_iter().zip(0..));
        let typed = ["net.1/conv", "net.1/conv/Clip", "net…/Add", " net.2/Mul x32", "a x2", "a x3", "b"];
        assert_eq!(typed.map(|typed| names.find(typed).unwrap()), [0, 1, 2, 3, 4, 5, 6]);
        assert_eq!(names.find("net.2"), Err(Miss::Ambiguous([all[2], all[3]])));
        assert_eq!(names.find("/net/net.2/Ad"), Err(Miss::Unknown { nearest: Some(all[2]) }));
    }
}
