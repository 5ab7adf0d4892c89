//! A join or a split that its engine takes no part in.

use super::ends::End;
use super::{ChainBuilder, UNCUT};

impl ChainBuilder<'_> {
    /// A part in the same memory as its whole is already where it belongs. Any other is moved there.
    pub(super) fn share_in_place(&mut self) {
        let (problem, ports, homes) = (self.problem, &self.nest.ports, self.choice.homes);
        let side = |is_written: bool| {
            let ports = ports.iter().filter(move |port| port.is_written() == is_written);
            ports.filter_map(|port| Some((port, port.value()?)))
        };
        let is_spent = |value: usize| {
            problem.residency.lives[value].last == self.id && !problem.lowered.plan.values[value].is_output
        };
        let spent: Vec<bool> = side(false).map(|(_, value)| is_spent(value)).collect();
        let mut taken_bytes = vec![0.0; spent.len()];
        for (result, value) in side(true) {
            let life = &problem.residency.lives[value];
            let (home, mut shared_bytes) = (homes.home(life), 0.0);
            for (place, (input, value)) in side(false).enumerate() {
                let source = homes.source(&problem.residency.lives[value]);
                if source != home {
                    let end = End::whole(source.min(home));
                    self.transfer(if spent.len() > 1 { input } else { result }, &UNCUT, [source, home], end);
                } else if spent[place] {
                    let bytes = f64::min(input.bytes - taken_bytes[place], result.bytes - shared_bytes);
                    (taken_bytes[place], shared_bytes) = (taken_bytes[place] + bytes, shared_bytes + bytes);
                }
            }
            self.make_home(result, &UNCUT, value, shared_bytes);
        }
    }
}
