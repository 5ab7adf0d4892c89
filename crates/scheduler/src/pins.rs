//! The profile's pins, by node. This is the only place where the scheduler reads a node's name.

use std::collections::BTreeMap;

use npusim_hw::{Chip, Pin};
use npusim_ir::names::Names;
use npusim_ir::{Graph, NodeId};
use npusim_timing::Member;

use crate::error::ScheduleError;

#[derive(Clone, Copy)]
pub(crate) struct NamedPin<'a> {
    name: &'a str,
    pub pin: &'a Pin,
}

impl NamedPin<'_> {
    pub fn refuse(&self, cause: impl Into<String>, remedy: impl Into<String>) -> ScheduleError {
        ScheduleError::Pin { pin: self.name.into(), cause: cause.into(), remedy: remedy.into() }
    }

    pub fn is_to_host(&self) -> bool {
        self.pin.engine.as_deref() == Some("host")
    }

    /// Whether it asks for anything that only the accelerator has.
    pub fn needs_accelerator(&self) -> bool {
        !self.is_to_host() || self.pin.mode.is_some() || self.pin.tile.is_some()
    }

    fn clashes_with(&self, other: &Self) -> ScheduleError {
        self.refuse(format!("`pins.{}` is for the same command", other.name), "put both choices in one pin")
    }
}

#[derive(Clone)]
pub(crate) struct Pins<'a>(BTreeMap<NodeId, NamedPin<'a>>);

impl<'a> Pins<'a> {
    pub fn resolve(graph: &Graph, chip: &'a Chip) -> Result<Self, ScheduleError> {
        let mut pins = BTreeMap::new();
        if chip.pins.is_empty() {
            return Ok(Self(pins));
        }
        let nodes = Names::new([]).then_nodes(graph, |id| id);
        for (name, pin) in &chip.pins {
            let named = NamedPin { name, pin };
            let id = nodes.find(&pin.node).map_err(|miss| {
                let (cause, remedy) = miss.of_node(&pin.node);
                named.refuse(cause, remedy)
            })?;
            if let Some(other) = pins.insert(id, named) {
                return Err(named.clashes_with(&other));
            }
        }
        Ok(Self(pins))
    }

    pub fn of_node(&self, node: NodeId) -> Option<NamedPin<'a>> {
        self.0.get(&node).copied()
    }

    /// The pin of any node in a command.
    pub fn of_command(&self, members: &[Member]) -> Result<Option<NamedPin<'a>>, ScheduleError> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let mut pins = members.iter().filter_map(|member| self.of_node(member.node()?));
        match (pins.next(), pins.next()) {
            (Some(first), Some(second)) => Err(second.clashes_with(&first)),
            (first, _) => Ok(first),
        }
    }
}
