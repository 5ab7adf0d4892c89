//! The limits that arithmetic and bandwidth set on a chip, and where each command stands under them.

use npusim_hw::{Chip, Content, MemoryId, Profile, Rates};
use npusim_ir::Graph;
use npusim_timing::{Command, precision_of};

use crate::{CommandOutcome, Outcome};

/// Rates of arithmetic are in GMAC/s.
#[derive(Clone, Debug, PartialEq)]
pub struct Roofline {
    /// The main engine's best rate in the simulated type.
    pub peak_gmacs: f64,
    /// All routes to the stores together. `None` where no point uses one, as on a CPU whose own memories hold the model.
    pub all_gb_per_s: Option<f64>,
    /// The weights' route, where that alone is slower.
    pub weights_gb_per_s: Option<f64>,
    /// One for each command that has MACs.
    pub points: Vec<RooflinePoint>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RooflinePoint {
    pub command: usize,
    /// Per byte on those routes or, if none is used, per byte of operands. Infinite if it moves none.
    pub macs_per_byte: f64,
    pub gmacs: f64,
}

impl Roofline {
    pub fn of(graph: &Graph, profile: &Profile, outcome: &Outcome) -> Self {
        let (rates, program) = (profile.rates(), &outcome.program);
        let hierarchy = &profile.chip().hierarchy;
        let (store, near) = (hierarchy.activation_store(), MemoryId(0));
        let routes = [
            (Content::Activations, store, near),
            (Content::Activations, near, store),
            (Content::Weights, program.weight_store, near),
        ];
        let routes = routes.map(|(content, from, to)| hierarchy.route(content, from, to).links);
        let [reads, writes, weights] = routes.map(|links| (!links.is_empty()).then(|| rates.route_gb_per_s(links)));
        let together = [reads, writes, weights].into_iter().flatten().reduce(|a, b| a + b);
        let is_shared = |&link: &usize| routes.iter().all(|links| links.is_empty() || links.contains(link));
        let shared = (0..hierarchy.links.len()).filter(is_shared).map(|link| rates.gb_per_s(link));
        let traffic = |sum: &CommandOutcome| -> u64 {
            let moved = [(reads, sum.read_bytes), (writes, sum.write_bytes), (weights, sum.weight_bytes)];
            moved.into_iter().filter_map(|(rate, bytes)| rate.map(|_| bytes)).sum()
        };
        let has_traffic = outcome.commands.iter().any(|sum| sum.macs > 0 && traffic(sum) > 0);
        let all_gb_per_s = together.filter(|_| has_traffic).map(|together| shared.fold(together, f64::min));

        let point = |(index, (sum, command)): (usize, (&CommandOutcome, &Command))| {
            let bytes = match all_gb_per_s {
                Some(_) => traffic(sum),
                None => sum.weight_bytes + activation_bytes(graph, command),
            };
            let macs = sum.macs as f64;
            RooflinePoint { command: index, macs_per_byte: macs / bytes as f64, gmacs: macs / sum.runtime_ms / 1e6 }
        };
        let commands = outcome.commands.iter().zip(&program.commands).enumerate();
        let points: Vec<_> = commands.filter(|(_, (sum, _))| sum.macs > 0 && sum.runtime_ms > 0.0).map(point).collect();
        let array_gmacs = outcome.summary.peak_tops.map(|tops| tops * 1e3 / 2.0);
        let fastest = || points.iter().map(|point| point.gmacs).fold(0.0, f64::max);
        Self {
            peak_gmacs: array_gmacs.or_else(|| cpu_gmacs(profile.chip(), &rates, outcome)).unwrap_or_else(fastest),
            all_gb_per_s,
            weights_gb_per_s: weights.filter(|&rate| Some(rate) < all_gb_per_s),
            points,
        }
    }
}

/// The rate of the cheapest inner loop, with nothing around it; `None` if the profile's MACs are free.
fn cpu_gmacs(chip: &Chip, rates: &Rates, outcome: &Outcome) -> Option<f64> {
    let costs = chip.host.kernels.get(&precision_of(outcome.program.dtype))?;
    let products = costs.iter().filter(|(kernel, _)| kernel.is_product());
    let cycles = products.map(|(_, cost)| cost.per_mac * chip.host.relative_cpi).reduce(f64::min)?;
    (cycles > 0.0).then(|| rates.host_mhz() / cycles / 1e3)
}

/// What a command's head reads and writes, in the type that it runs in.
fn activation_bytes(graph: &Graph, command: &Command) -> u64 {
    let work = &command.works[0];
    let head = command.computed_nodes().next();
    let inputs = head.into_iter().flat_map(|head| &graph.node(head).inputs).map(|&id| graph.tensor(id));
    let read: u64 = inputs.filter(|tensor| !tensor.is_constant()).map(|tensor| tensor.shape.elements()).sum();
    work.dtype.bytes_of(read + work.outputs())
}

#[cfg(test)]
mod tests {
    use npusim_hw::Value;
    use npusim_ir::read::Source;

    use super::*;
    use crate::{Options, simulate};

    /// 10 x 10 x 16 to 10 x 10 x 32, which is 51,200 MACs; then a command without any.
    const GRAPH: &str = r#"
        format = 1
        inputs = [{ shape = [1, 16, 10, 10], dtype = "int8" }]
        nodes = [{ op = "conv", channels = 32, bias = false }, { op = "softmax" }]"#;

    fn roofline(profile: &str, settings: &[(&str, Value)]) -> (Roofline, CommandOutcome) {
        let graph = Source::from_bytes("g.toml", GRAPH).read(&Default::default()).unwrap().graph.unwrap();
        let profile = Profile::load(profile).unwrap().with(settings).unwrap();
        let outcome = simulate(&graph, &profile, &Options::default()).unwrap();
        let roofline = Roofline::of(&graph, &profile, &outcome);
        assert_eq!(roofline.points.len(), 1);
        let point = roofline.points[0];
        assert!(point.gmacs <= roofline.peak_gmacs);
        (roofline, outcome.commands[point.command].clone())
    }

    #[test]
    fn an_array_is_bounded_by_its_units_and_its_channels() {
        let settings = [("array.rows", 8), ("array.cols", 4), ("clock_mhz", 500), ("dma.*.gb_per_s", 2)];
        let (roofline, conv) = roofline("systolic", &settings.map(|(key, value)| (key, value.into())));
        assert_eq!(roofline.peak_gmacs, 16.0);
        let moved = conv.weight_bytes + conv.read_bytes + conv.write_bytes;
        assert_eq!(roofline.points[0].macs_per_byte, 51_200.0 / moved as f64);
        assert!(roofline.all_gb_per_s.is_some_and(|rate| (2.0..=6.0).contains(&rate)));
    }

    #[test]
    fn a_cpu_has_no_slope_and_counts_operands() {
        let (roofline, conv) = roofline("stm32h747", &[]);
        assert_eq!((roofline.all_gb_per_s, roofline.weights_gb_per_s), (None, None));
        assert_eq!(roofline.points[0].macs_per_byte, 51_200.0 / (conv.weight_bytes + 1_600 + 3_200) as f64);
    }
}
