//! The expressions of `--link` and `--where`. Every part knows its place in the text, so that an error can point at it.

mod parse;

use std::ops::Range;

use super::Level;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Expression {
    pub text: String,
    /// Each use of a name, in order.
    pub names: Vec<Name>,
    root: Node,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Name {
    pub text: String,
    pub place: Range<usize>,
    /// Whether it is compared with a text. Otherwise it must be a number.
    pub is_text: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Node {
    kind: Kind,
    place: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Number(f64),
    /// Only while it is parsed: it becomes part of an `Is`.
    Text(String),
    /// By its place among the names.
    Name(usize),
    Is(usize, Level),
    Apply(Operator, Vec<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    Negate,
    Min,
    Max,
    Floor,
    Ceil,
    Round,
    Sqrt,
    Log2,
    Abs,
    If,
    Compare(&'static str),
    And,
    Or,
    Not,
}

/// What the names stand for, by their places in [`Expression::names`].
pub(super) trait Values {
    /// NaN where there is none.
    fn number(&self, name: usize) -> f64;
    fn is(&self, name: usize, level: &Level) -> bool;
}

/// The place of a divisor that was zero.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ZeroDivisor(pub Range<usize>);

impl Expression {
    /// True is 1 and false is 0.
    pub fn value(&self, values: &impl Values) -> Result<f64, ZeroDivisor> {
        self.root.value(values)
    }

    pub fn holds(&self, values: &impl Values) -> bool {
        self.value(values) == Ok(1.0)
    }

    /// By how much a condition is missed, from 0 where it holds to about 1. A search goes down this slope.
    pub fn shortfall(&self, values: &impl Values) -> f64 {
        self.root.shortfall(values)
    }

    pub fn is_condition(&self) -> bool {
        self.root.is_condition()
    }

    /// The names in each divisor.
    pub fn divisors(&self) -> Vec<Vec<usize>> {
        let (mut found, mut unvisited) = (Vec::new(), vec![&self.root]);
        while let Some(node) = unvisited.pop() {
            let Kind::Apply(operator, operands) = &node.kind else { continue };
            if let (Operator::Divide | Operator::Remainder, [_, divisor]) = (operator, &operands[..]) {
                let is_inside = |&name: &usize| divisor.place.contains(&self.names[name].place.start);
                found.push((0..self.names.len()).filter(is_inside).collect());
            }
            unvisited.extend(operands);
        }
        found
    }

    /// The name, relation and number of a plain bound such as `fps >= 30`.
    pub fn as_bound(&self) -> Option<(&str, &str, f64)> {
        let Kind::Apply(Operator::Compare(relation), operands) = &self.root.kind else { return None };
        match (&operands[0].kind, &operands[1].kind) {
            (&Kind::Name(name), &Kind::Number(bound)) => Some((&self.names[name].text, relation, bound)),
            _ => None,
        }
    }
}

/// A message's first line, then the text with a part of it marked, then the message's other lines.
pub(super) fn point_at(text: &str, place: &Range<usize>, message: &str) -> String {
    let (cause, help) = message.split_at(message.find('\n').unwrap_or(message.len()));
    let (indent, width) = (text[..place.start].chars().count(), text[place.clone()].chars().count().max(1));
    let line = text.replace(char::is_whitespace, " ");
    format!("{cause}\n    {line}\n    {}{}{help}", " ".repeat(indent), "^".repeat(width))
}

impl Node {
    fn is_condition(&self) -> bool {
        use Operator::{And, Compare, Not, Or};
        matches!(self.kind, Kind::Is(..) | Kind::Apply(Compare(_) | And | Or | Not, _))
    }

    fn value(&self, values: &impl Values) -> Result<f64, ZeroDivisor> {
        let (operator, operands) = match &self.kind {
            Kind::Number(number) => return Ok(*number),
            Kind::Text(_) => return Ok(f64::NAN),
            Kind::Name(name) => return Ok(values.number(*name)),
            Kind::Is(name, level) => return Ok(values.is(*name, level).into()),
            Kind::Apply(operator, operands) => (*operator, operands),
        };
        let (first, operand) = (operands[0].value(values)?, |place: usize| operands[place].value(values));
        let divisor =
            || Some(operand(1)?).filter(|&it| it != 0.0).ok_or_else(|| ZeroDivisor(operands[1].place.clone()));
        let reduce = |pick: fn(f64, f64) -> f64| {
            let strict = |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { pick(a, b) };
            (1..operands.len()).try_fold(first, |so_far, place| Ok(strict(so_far, operand(place)?)))
        };
        Ok(match operator {
            Operator::Add => first + operand(1)?,
            Operator::Subtract => first - operand(1)?,
            Operator::Multiply => first * operand(1)?,
            Operator::Divide => first / divisor()?,
            Operator::Remainder => first % divisor()?,
            Operator::Power => first.powf(operand(1)?),
            Operator::Negate => -first,
            Operator::Min => reduce(f64::min)?,
            Operator::Max => reduce(f64::max)?,
            Operator::Floor => first.floor(),
            Operator::Ceil => first.ceil(),
            Operator::Round => first.round(),
            Operator::Sqrt => first.sqrt(),
            Operator::Log2 => first.log2(),
            Operator::Abs => first.abs(),
            Operator::If if first.is_nan() => first,
            Operator::If => operand(if first == 1.0 { 1 } else { 2 })?,
            Operator::Compare(relation) => compare(first, relation, operand(1)?),
            // A comparison with a missing figure is NaN, so that `not` cannot make it hold.
            Operator::Not => 1.0 - first,
            Operator::And if first == 0.0 => 0.0,
            Operator::And => Some(operand(1)?).filter(|&second| second == 0.0 || first == 1.0).unwrap_or(f64::NAN),
            Operator::Or if first == 1.0 => 1.0,
            Operator::Or => Some(operand(1)?).filter(|&second| second == 1.0 || first == 0.0).unwrap_or(f64::NAN),
        })
    }

    fn shortfall(&self, values: &impl Values) -> f64 {
        if self.value(values) == Ok(1.0) {
            return 0.0;
        }
        let Kind::Apply(operator, operands) = &self.kind else { return 1.0 };
        let each = operands.iter().map(|operand| operand.shortfall(values));
        match operator {
            Operator::And => each.sum(),
            Operator::Or => each.fold(f64::INFINITY, f64::min),
            Operator::Compare(_) => {
                let [left, right] = [0, 1].map(|side| operands[side].value(values).unwrap_or(f64::NAN));
                let gap = (left - right).abs() / left.abs().max(right.abs());
                if gap.is_nan() { 1.0 } else { gap.max(f64::EPSILON) }
            }
            _ => 1.0,
        }
    }
}

fn compare(left: f64, relation: &str, right: f64) -> f64 {
    let holds = |order: std::cmp::Ordering| match relation {
        ">=" => order.is_ge(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        "<" => order.is_lt(),
        "!=" => order.is_ne(),
        _ => order.is_eq(),
    };
    left.partial_cmp(&right).map_or(f64::NAN, |order| holds(order).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Known<'a>(&'a Expression);

    impl Values for Known<'_> {
        fn number(&self, name: usize) -> f64 {
            match &*self.0.names[name].text {
                "a.rows" => 8.0,
                "dma.*.gb_per_s" => 2.5,
                "my-unit.lanes" => 3.0,
                _ => f64::NAN,
            }
        }

        fn is(&self, _: usize, level: &Level) -> bool {
            level.to_string() == "ws"
        }
    }

    fn value(text: &str) -> Result<f64, ZeroDivisor> {
        let expression = Expression::parse(text, &["my-unit.lanes"]).unwrap();
        expression.value(&Known(&expression))
    }

    #[test]
    fn arithmetic_and_logic_are_as_usual() {
        for (text, expected) in [
            ("1 + 2*3 - 4/8", 6.5),
            ("10 - 3 - 2", 5.0),
            ("2^3^2 + -2**2", 508.0),
            ("1_024/a.rows % 5", 3.0),
            ("a.rows*dma.*.gb_per_s*2", 40.0),
            ("my-unit.lanes-1e-1*.5e1", 2.5),
            ("MAX(1, log2(a.rows), floor(2.9)) + min(ceil(0.1), sqrt(16)) + abs(-round(1.5))", 6.0),
            ("if(a.rows == 8, 1, 1/0)", 1.0),
            ("a.rows > 9 and 1/0 > 1 or not a.rows != 8", 1.0),
            ("flow = 'ws' && !(\"os\" == flow) || 1 > 2", 1.0),
            ("missing > 1 or a.rows = 8", 1.0),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
        assert!(value("not missing > 1").unwrap().is_nan());
        assert_eq!(value("1 / (a.rows - 8)"), Err(ZeroDivisor(4..16)));
    }

    #[test]
    fn a_mistake_is_pointed_at() {
        for (text, marks, cause) in [
            ("1 + * 2", "    ^", "a number or a name"),
            ("2 * (a + 1", "    ^", "never closed"),
            ("a b", "  ^", "an operator"),
            ("é + 4k", "    ^^", "not a number"),
            ("1 < a < 3", "^^^^^", "with `and`"),
            ("a and b > 1", "^", "a condition"),
            ("mix(a, b)", "^^^", "`min`"),
            ("sqrt(a, b)", "^^^^^^^^^^", "takes 1"),
            ("a + 'x'", "    ^^^", "a text"),
            ("a +", "   ^", "a number or a name"),
        ] {
            let error = Expression::parse(text, &[]).unwrap_err();
            assert!(error.contains(cause) && error.lines().nth(2) == Some(&format!("    {marks}")), "{error}");
        }
        for deep in ["(".repeat(9_000), "-".repeat(9_000), "1+".repeat(9_000)] {
            assert!(Expression::parse(&deep, &[]).unwrap_err().contains("limit"));
        }
    }
}
