//! A CPU: each loop level of a kernel has its price.

use npusim_hw::{Host, Kernel};

use super::Tally;
use crate::{Work, precision_of};

/// `called` is false for a stage that is fused into the kernel before it.
pub(super) fn tally(host: &Host, work: &Work, called: bool, tally: &mut impl Tally) {
    // An integer kernel clamps its results in any case, so a ReLU only moves the limits.
    if !called && work.kernel == Kernel::Activation && !work.dtype.is_float() {
        return;
    }
    let cost = host.cost(precision_of(work.dtype), work.kernel);
    let price = |cycles: f64| ("cycles", cycles * host.relative_cpi);
    let kernel = &work.kernel;
    let outputs = ("outputs", work.outputs() as f64);
    let depth = ("values each", work.depth() as f64);
    let window = ("positions", work.window_area() as f64);

    let non_zero = 1.0 - f64::from(work.sparsity_pct) / 100.0;
    match cost.per_sparse_mac.filter(|cycles| work.sparsity_pct > 0 && cycles * non_zero < cost.per_mac) {
        Some(cycles) => tally.add(kernel, "arithmetic", &[outputs, depth, ("not zero", non_zero), price(cycles)]),
        None => tally.add(kernel, "arithmetic", &[outputs, depth, price(cost.per_mac)]),
    }
    let weight_bytes = work.weight_dtype.bytes_of(work.depth()) as f64 * work.out_channels as f64;
    let missed = host.weight_cache_kib.map_or(0.0, |kib| (1.0 - kib * 1024.0 / weight_bytes).max(0.0));
    tally.add(kernel, "cache misses", &[outputs, depth, ("missed", missed), ("cycles", cost.per_missed_mac)]);
    let patches = ("patches", work.positions() as f64 * work.groups as f64);
    tally.add(kernel, "gather", &[patches, window, price(cost.per_gather)]);
    tally.add(kernel, "window", &[outputs, window, price(cost.per_position)]);
    tally.add(kernel, "outputs", &[outputs, price(cost.per_output)]);
    if called {
        tally.add(kernel, "call", &[price(cost.per_call)]);
    }
}
