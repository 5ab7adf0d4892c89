//! Functions that exporters spell out in elementary operators.
//!
//! The graph holds no values, so a match goes by structure: other scalars in the same places would cost the same.

use Pattern::{AnyOf, Mean, Of, Pair, Scalar, X};

use crate::Binary::{Add, Div, Mul, Pow, Sub};
use crate::rewrite::Rewriter;
use crate::{Binary, Norm, Op, Reduce, TensorId, Unary};

enum Pattern {
    /// The function's argument: the same tensor wherever it appears.
    X,
    Scalar,
    Of(Unary, &'static Pattern),
    /// Sums and products match in either order.
    Pair(Binary, &'static Pattern, &'static Pattern),
    /// Over the last axis, which is kept.
    Mean(&'static Pattern),
    AnyOf(&'static [Pattern]),
}

macro_rules! scaled {
    ($pattern:expr) => {
        AnyOf(&[Pair(Mul, &$pattern, &Scalar), Pair(Div, &$pattern, &Scalar)])
    };
}

/// `X * gate * scalar`, however it is bracketed.
macro_rules! scaled_gate {
    ($gate:expr) => {
        AnyOf(&[scaled!(Pair(Mul, &X, &$gate)), Pair(Mul, &scaled!(X), &$gate), Pair(Mul, &X, &scaled!($gate))])
    };
}

const RAMP: Pattern = Of(Unary::Relu6, &Pair(Add, &X, &Scalar));
const HARD_SIGMOID: Pattern = Of(Unary::HardSigmoid, &X);
const SQUARE: Pattern = AnyOf(&[Pair(Pow, &X, &Scalar), Pair(Mul, &X, &X)]);
const CUBE: Pattern = AnyOf(&[Pair(Pow, &X, &Scalar), Pair(Mul, &X, &SQUARE)]);
const GELU_CURVE: Pattern =
    AnyOf(&[Of(Unary::Erf, &scaled!(X)), Of(Unary::Tanh, &scaled!(Pair(Add, &X, &scaled!(CUBE))))]);
const CENTRED: Pattern = Pair(Sub, &X, &Mean(&X));

/// `value / sqrt(mean(square) + scalar)`.
macro_rules! normalised {
    ($value:expr, $square:expr) => {
        AnyOf(&[
            Pair(Div, &$value, &Of(Unary::Sqrt, &Pair(Add, &Mean(&$square), &Scalar))),
            Pair(Mul, &$value, &Of(Unary::Rsqrt, &Pair(Add, &Mean(&$square), &Scalar))),
        ])
    };
}

/// Earlier nodes are already rewritten, so a rule may build on another's result. The first match wins.
const RULES: &[(Pattern, Op)] = &[
    (Pair(Mul, &X, &Of(Unary::Sigmoid, &X)), Op::Unary(Unary::Silu)),
    (Pair(Mul, &X, &Of(Unary::Tanh, &Of(Unary::Softplus, &X))), Op::Unary(Unary::Mish)),
    (scaled!(RAMP), Op::Unary(Unary::HardSigmoid)),
    (AnyOf(&[Pair(Mul, &X, &HARD_SIGMOID), Pair(Mul, &X, &scaled!(HARD_SIGMOID))]), Op::Unary(Unary::HardSwish)),
    (scaled_gate!(RAMP), Op::Unary(Unary::HardSwish)),
    (scaled_gate!(Pair(Add, &GELU_CURVE, &Scalar)), Op::Unary(Unary::Gelu)),
    (
        AnyOf(&[Of(Unary::Reciprocal, &Of(Unary::Sqrt, &X)), Pair(Div, &Scalar, &Of(Unary::Sqrt, &X))]),
        Op::Unary(Unary::Rsqrt),
    ),
    (
        normalised!(CENTRED, AnyOf(&[Pair(Pow, &CENTRED, &Scalar), Pair(Mul, &CENTRED, &CENTRED)])),
        Op::Norm { kind: Norm::Layer, parameters: 0 },
    ),
    (normalised!(X, SQUARE), Op::Norm { kind: Norm::Rms, parameters: 0 }),
];

/// Replaces the nodes that end at `index` by the one operator that they spell, if they spell one.
pub(super) fn recognise(graph: &mut Rewriter, index: usize) {
    let output = graph.node(index).outputs[0];
    for (pattern, op) in RULES {
        let mut found = Match::default();
        if !found.accepts(graph, pattern, output) {
            continue;
        }
        let Match { argument, mut nodes } = found;
        nodes.sort_unstable();
        nodes.dedup();
        let reads = |id| nodes.iter().flat_map(|&node| &graph.node(node).inputs).filter(|&&read| read == id).count();
        let inner = &nodes[..nodes.len() - 1];
        let private = inner.iter().map(|&node| graph.node(node).outputs[0]).all(|id| graph.uses(id) == reads(id));
        if let Some(argument) = argument.filter(|&id| private && graph.shape(id) == graph.shape(output)) {
            return graph.fuse(index, op.clone(), argument, inner);
        }
    }
}

#[derive(Default)]
struct Match {
    argument: Option<TensorId>,
    nodes: Vec<usize>,
}

impl Match {
    /// Tries one alternative, and forgets what it bound if it fails.
    fn attempt(&mut self, alternative: impl FnOnce(&mut Self) -> bool) -> bool {
        let (argument, length) = (self.argument, self.nodes.len());
        let matched = alternative(self);
        if !matched {
            self.argument = argument;
            self.nodes.truncate(length);
        }
        matched
    }

    fn accepts(&mut self, graph: &Rewriter, pattern: &Pattern, id: TensorId) -> bool {
        let tensor = graph.tensor(id);
        match pattern {
            X => !tensor.is_constant() && *self.argument.get_or_insert(id) == id,
            Scalar => tensor.is_constant() && tensor.shape.elements() == 1,
            AnyOf(choices) => choices.iter().any(|choice| self.attempt(|found| found.accepts(graph, choice, id))),
            _ => graph.producer(id).is_some_and(|index| self.accepts_node(graph, pattern, index)),
        }
    }

    fn accepts_node(&mut self, graph: &Rewriter, pattern: &Pattern, index: usize) -> bool {
        let inputs = &graph.node(index).inputs;
        let matched = match (pattern, &graph.node(index).op) {
            (Of(wanted, inner), Op::Unary(function)) => wanted == function && self.accepts(graph, inner, inputs[0]),
            (Mean(inner), Op::Reduce { kind: Reduce::Mean, axes, keep_dims: true }) => {
                matches!(axes[..], [axis] if axis + 1 == graph.shape(inputs[0]).len())
                    && self.accepts(graph, inner, inputs[0])
            }
            (Pair(wanted, left, right), Op::Binary(function)) if wanted == function => {
                let mut in_order =
                    |a, b| self.attempt(|found| found.accepts(graph, left, a) && found.accepts(graph, right, b));
                in_order(inputs[0], inputs[1]) || matches!(function, Add | Mul) && in_order(inputs[1], inputs[0])
            }
            _ => false,
        };
        self.nodes.extend(matched.then_some(index));
        matched
    }
}
