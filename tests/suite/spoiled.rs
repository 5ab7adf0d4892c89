//! The checker must object to a good program that has been spoiled.

use npusim_hw::Profile;
use npusim_ir::Graph;
use npusim_sim::{Options, Outcome};
use npusim_tests::{changed, checked, checker, small_graph};
use npusim_timing::{Buffer, Data, Loop, Program, ROWS, Scope};

use crate::toy::{CONV_3X3, PLAIN_TILES, POINTWISE, toy};

struct Case {
    graph: Graph,
    profile: Profile,
    good: Outcome,
}

impl Case {
    fn new(graph: Graph, profile: Profile) -> Self {
        Self { good: checked(&graph, &profile, &Options::default()), graph, profile }
    }

    /// The checker's objection. It sees the program alone, so that totals which no longer add up do not give it away.
    #[track_caller]
    fn objection(&self, what: impl std::fmt::Debug, spoil: impl FnOnce(&mut Program)) -> String {
        let mut program = self.good.program.clone();
        spoil(&mut program);
        let verdict = checker::check_program(&self.graph, &self.profile, &program);
        verdict.expect_err(&format!("{what:?} on {:?} went unnoticed", self.profile.overrides()))
    }
}

/// Whole commands, chains with repeated and with kept halos, a spilled branch, a stage and a cut in depth.
fn cases() -> Vec<Case> {
    let residual = [
        &format!("{POINTWISE}, name = 'skip'"),
        CONV_3X3,
        &format!("{CONV_3X3}, name = 'last'"),
        "op = 'add', in = ['skip', 'last']",
    ];
    let settings = [
        "memory.sram.kib=1024",
        "memory.sram.kib=24",
        "memory.sram.kib=24 memory.weights.kib=1 memory.sram.holds=['activations']",
        &format!("{PLAIN_TILES} memory.sram.kib=24"),
        "memory.sram.kib=16 memory.cache.kib=64 pins.a.node=skip pins.a.tile.channels=4 pins.a.tile.rows=8",
        "pins.a.node=last pins.a.tile.depth=4 pins.a.tile.rows=4",
    ];
    settings.map(|settings| Case::new(small_graph("[1, 8, 40, 128]", &residual), toy(settings))).into()
}

#[test]
fn every_transfer_is_missed_if_it_is_dropped_or_halved() {
    for case in cases() {
        for (index, transfer) in case.good.program.transfers.iter().enumerate() {
            case.objection(("dropping", transfer), |program| {
                program.transfers.remove(index);
                let ends = program.jobs.iter_mut().flat_map(|job| [&mut job.transfers.start, &mut job.transfers.end]);
                ends.for_each(|end| *end -= u32::from(*end as usize > index));
            });
            case.objection(("halving", transfer), |program| program.transfers[index].bytes /= 2.0);
        }
    }
}

#[test]
fn every_buffer_is_missed_if_it_shrinks() {
    for case in cases() {
        for (index, buffer) in case.good.program.buffers.iter().enumerate() {
            case.objection(("shrinking", buffer), |program| program.buffers[index].bytes /= 2);
        }
    }
}

#[test]
fn a_value_is_missed_if_its_buffer_is_given_up_early() {
    let case = &cases()[0];
    let is_skip = |buffer: &&mut npusim_timing::Buffer| buffer.scope == Scope::WHOLE && buffer.commands == (0..4);
    let objection = case.objection("an early end", |program| {
        let skip = Data::Value(program.commands[0].outputs[0]);
        program.buffers.iter_mut().filter(is_skip).find(|buffer| buffer.data == skip).unwrap().commands.end = 3;
    });
    assert!(objection.contains("command 3 reads skip in sram, where it is not"), "{objection}");
}

#[test]
fn a_program_for_a_larger_memory_does_not_fit() {
    let case = Case { profile: toy("memory.sram.kib=100"), ..cases().remove(0) };
    let objection = case.objection("a smaller SRAM", |_| {});
    assert!(objection.contains("live in the 102400 of sram"), "{objection}");
}

#[test]
fn halos_are_not_free() {
    let case = cases().remove(3);
    let chain = case.good.program.chains.iter().position(|chain| chain.commands.len() > 1).unwrap();
    let objection = case.objection("halos kept nowhere", |program| program.chains[chain].keeps_halos = true);
    assert!(objection.contains("keeps 0 B"), "{objection}");
}

#[test]
fn a_norm_over_the_map_cannot_be_cut_into_rows() {
    let profile = changed(&Profile::load("systolic").unwrap(), "memory.sram.kib=16").unwrap();
    // A batch norm can, so its program is the one that a mapper which knew no better would make.
    let by_rows = changed(&profile, "pins.a.node=norm pins.a.tile.rows=2").unwrap();
    let good = Case::new(small_graph("[1, 8, 40, 128]", &["op = 'batch_norm', name = 'norm'"]), by_rows).good;
    assert_eq!(good.program.chains[0].loops, [Loop { axis: ROWS, size: 2 }]);
    let case = Case { graph: small_graph("[1, 8, 40, 128]", &["op = 'instance_norm', name = 'norm'"]), profile, good };
    let objection = case.objection("a cut norm", |_| {});
    assert!(objection.contains("needs 40960 B of input in sram, and has a buffer of 2048"), "{objection}");
}

#[test]
fn no_product_beats_the_array() {
    let objection = cases()[0].objection("fewer cycles", |program| program.jobs[1].cycles -= 1.0);
    assert!(objection.contains("beats the array's peak"), "{objection}");
}

#[test]
fn work_in_place_and_early_weights_must_have_their_room() {
    let nodes = [
        &format!("{POINTWISE}, name = 'x'"),
        &format!("{CONV_3X3}, name = 'a'"),
        &format!("{CONV_3X3}, name = 'b', in = 'x'"),
        "op = 'concat', in = ['a', 'b']",
        POINTWISE,
    ];
    let settings =
        "compiler.in_place=['Concat'] compiler.tiling.prefetch_weights=true operators.supported=['Conv','Concat']";
    let case = Case::new(small_graph("[1, 8, 10, 10]", &nodes), toy(settings));
    let objection = case.objection("a layer in place", |program| program.commands[4].in_place = true);
    assert!(objection.contains("does work in place"), "{objection}");
    let is_early =
        |buffer: &Buffer| matches!(buffer.data, Data::Weights(owner, _) if !buffer.commands.contains(&owner.index()));
    let objection = case.objection("no early room", |program| program.buffers.retain(|buffer| !is_early(buffer)));
    assert!(objection.contains("have no room yet"), "{objection}");
}
