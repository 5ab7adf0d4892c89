//! All that is fixed before the search begins, whatever pace it plans for.

use std::collections::BTreeMap;

use npusim_hw::{Chip, MemoryId};
use npusim_timing::{AXES, CostModel, ValueId};

use super::choice::{Choice, Mapping};
use super::nest::{Nest, Role};
use super::reach::Reach;
use super::residency::{Residency, Survey};
use super::room::Space;
use super::stores::Stores;
use super::{keep, pinned};
use crate::context::Context;
use crate::error::ScheduleError;
use crate::passes::Lowered;
use crate::plan::StepId;

pub(crate) struct Problem<'a> {
    pub context: Context<'a>,
    pub lowered: &'a Lowered,
    pub(super) costs: CostModel<'a>,
    pub(super) nests: Vec<Nest<'a>>,
    /// Only for the steps that may be cut.
    pub(super) reaches: Vec<Option<Box<Reach>>>,
    pub(super) residency: Residency,
    pub(super) space: Space,
    pub(super) stores: Stores,
    pub(super) pinned_tiles: BTreeMap<StepId, [u64; AXES]>,
    /// What a search for a runner-up must not choose.
    pub(super) avoided: Option<Outline>,
    pub budget_bytes: Option<u64>,
}

/// What makes one mapping of a step differ from another, to a user.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Outline {
    pub(super) step: StepId,
    chain: [StepId; 2],
    sizes: [u64; AXES],
    result_home: MemoryId,
}

impl<'a> Problem<'a> {
    /// `budget_bytes` takes the place of the size of the CPU's memory.
    pub fn new(
        context: Context<'a>,
        lowered: &'a Lowered,
        budget_bytes: Option<u64>,
        avoided: Option<Outline>,
    ) -> Result<Self, ScheduleError> {
        let (chip, plan, costs) = (context.chip, &lowered.plan, CostModel::new(context.chip));
        let stores = Stores::new(chip, lowered);
        let mut space = space(chip, lowered, &stores, budget_bytes);
        let mut nests = Nest::all(&context, &costs, lowered, &stores)?;
        let pinned_tiles = pinned::tiles(&context, plan, &mut nests)?;

        let mut is_open = vec![false; nests.len()];
        pinned_tiles.keys().chain(avoided.as_ref().map(|avoided| &avoided.step)).for_each(|&step| is_open[step] = true);
        let residency = Survey { chip, lowered, nests: &nests, space: &space, stores: &stores }.run(is_open);
        keep::run(chip, plan, &mut nests, &mut space, &residency.most_wanted, stores.weights);

        let reach = |(id, nest): (StepId, &Nest<'_>)| {
            let policy = chip
                .compiler
                .tiling
                .as_ref()
                .filter(|_| residency.is_near_contest[id] && !nest.on_cpu && !nest.in_place)?;
            Some(Box::new(Reach::of(&context, plan, &plan.steps[id], nest, policy)))
        };
        let reaches = nests.iter().enumerate().map(reach).collect();
        Ok(Self {
            context,
            lowered,
            costs,
            nests,
            reaches,
            residency,
            space,
            stores,
            pinned_tiles,
            avoided,
            budget_bytes,
        })
    }

    /// The values that a chain reads, but for those that its steps pass on to each other.
    pub(super) fn chain_inputs(&self, first: StepId, last: StepId) -> impl Iterator<Item = ValueId> {
        (first..=last).flat_map(move |id| {
            let nest = &self.nests[id];
            nest.inputs().filter(move |&value| id == first || nest.link != Some(value))
        })
    }

    /// How a mapping runs one step.
    pub fn outline(&self, mapping: &Mapping, step: StepId) -> Outline {
        self.outline_of(&mapping.choices[mapping.choices.partition_point(|choice| choice.last < step)], step)
    }

    pub(super) fn outline_of(&self, choice: &Choice, step: StepId) -> Outline {
        let result =
            self.nests[choice.last].ports.iter().find(|port| port.role == Role::Result).and_then(|port| port.value());
        let life = &self.residency.lives[result.expect("every step has a result")];
        let result_home = choice.homes.home(life);
        Outline { step, chain: [choice.first, choice.last], sizes: choice.tiling.sizes, result_home }
    }
}

fn space(chip: &Chip, lowered: &Lowered, stores: &Stores, budget_bytes: Option<u64>) -> Space {
    let mut space = Space::of(chip);
    let resting = &mut space.capacity.bytes[stores.weights.index()];
    *resting = (*resting - lowered.stored_weight_bytes as f64).max(0.0);
    if let Some(bytes) = budget_bytes.filter(|_| space.capacity.is_limited(chip.host_feed())) {
        space.capacity.bytes[chip.host_feed().index()] = bytes as f64;
    }
    space
}
