//! A CPU: each loop level of a kernel has its price.

use npusim_hw::Host;

use super::Tally;
use crate::{Work, precision_of};

/// `called` is false for a stage that is fused into the kernel before it.
pub(super) fn tally(host: &Host, work: &Work, called: bool, tally: &mut impl Tally) {
    let costs = host.kernels.get(&precision_of(work.dtype)).or(host.kernels.values().next_back());
    let cost = costs.and_then(|costs| work.kernel.find_in(costs)).expect("validation ensures the root classes");
    let outputs = ("outputs", work.outputs() as f64);
    let kernel = &work.kernel;
    tally.add(kernel, "arithmetic", &[outputs, ("values each", work.depth() as f64), ("cycles", cost.per_mac)]);
    tally.add(kernel, "window", &[outputs, ("positions", work.window_area() as f64), ("cycles", cost.per_position)]);
    tally.add(kernel, "outputs", &[outputs, ("cycles", cost.per_output)]);
    if called {
        tally.add(kernel, "call", &[("cycles", cost.per_call)]);
    }
}
