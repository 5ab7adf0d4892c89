//! One `--link KEY=EXPRESSION`, and the order in which several are worked out.

use std::fmt;
use std::str::FromStr;

use npusim_sim::Error;

use super::Target;
use super::expression::{Expression, point_at};
use super::formula::{Formula, Operand};

/// A key that follows the varied ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub key: String,
    pub(super) expression: Expression,
}

impl Link {
    pub(super) fn new(key: &str, text: &str) -> Result<Self, String> {
        let (key, expression) = (key.trim(), Expression::parse(text, &[])?);
        if matches!(Target::of(key), Target::Input | Target::Dtype | Target::WeightDtype | Target::KvDtype) {
            return Err(format!("a link gives a number, and `{key}` is none"));
        }
        if expression.is_condition() {
            let cause = "a link gives a number, and this is a condition\n  help: write if(CONDITION, A, B)";
            return Err(point_at(&expression.text, &(0..expression.text.len()), cause));
        }
        Ok(Self { key: key.into(), expression })
    }
}

impl FromStr for Link {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            Some((key, expression)) if !key.trim().is_empty() => Self::new(key, expression),
            _ => Err("write KEY=EXPRESSION, such as array.cols=1024/array.rows".into()),
        }
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.expression.text)
    }
}

/// The links' places, each after those that it uses. The first link is the setting at `first_column`.
pub(super) fn order(links: &[Link], formulas: &[Formula], first_column: usize) -> Result<Vec<usize>, Error> {
    let link_of = |operand: &Operand| match *operand {
        Operand::Setting(column) => column.checked_sub(first_column).filter(|&link| link < links.len()),
        _ => None,
    };
    let mut order = Vec::new();
    // The first of a link's names that is a link not yet in the order, and that link.
    let awaited = |order: &[usize], link: usize| {
        let mut used = formulas[link].operands.iter().enumerate();
        used.find_map(|(name, operand)| Some((name, link_of(operand).filter(|other| !order.contains(other))?)))
    };
    while let Some(first) = (0..links.len()).find(|link| !order.contains(link)) {
        let mut path = vec![first];
        while let Some((name, next)) = awaited(&order, path[path.len() - 1]) {
            if let Some(start) = path.iter().position(|&link| link == next) {
                let keys: Vec<&str> =
                    path[start..].iter().chain([&next]).map(|&link| links[link].key.as_str()).collect();
                let last = path[path.len() - 1];
                let Expression { text, names, .. } = &formulas[last].expression;
                let cause = format!(
                    "--link {}: the links go in a circle, {}\n  help: vary or set one of these keys instead",
                    links[last].key,
                    keys.join(" -> ")
                );
                return Err(Error::Request(point_at(text, &names[name].place, &cause)));
            }
            path.push(next);
        }
        order.extend(path.pop());
    }
    Ok(order)
}
