//! Einstein sums, as transposes, sums and batched matrix products, taken from the left.

use super::{Speller, Spelt, refuse, transposed};
use crate::tensor::product;
use crate::{Binary, Op, Reduce, SliceAxis};

/// Each step looks at the operands that are left.
const MAX_OPERANDS: usize = 32;

/// A value with a label for each axis.
struct Term<V> {
    value: V,
    labels: Vec<u8>,
}

pub fn einsum<S: Speller>(reader: &mut S, equation: &str, operands: &[S::Value]) -> Spelt<S> {
    let ranks: Vec<usize> = operands.iter().map(|operand| reader.shape_of(operand).len()).collect();
    let Some((terms, output)) = parse(equation, &ranks).filter(|_| operands.len() <= MAX_OPERANDS) else {
        return refuse(format!("the equation '{equation:.80}' does not suit operands of {ranks:?} axes"));
    };
    let mut result = Term { value: operands[0].clone(), labels: terms[0].clone() };
    for (place, (value, labels)) in operands.iter().zip(&terms).enumerate().skip(1) {
        let kept = [&output[..], &terms[place + 1..].concat()].concat();
        let left = keep_only(reader, result, &[&kept[..], labels].concat())?;
        let right = Term { value: value.clone(), labels: labels.clone() };
        let right = keep_only(reader, right, &[&kept[..], &left.labels].concat())?;
        result = multiply(reader, left, right, &kept)?;
    }
    let Term { value, labels } = keep_only(reader, result, &output)?;
    let order = positions(&labels, &output);
    if operands.len() == 1 { reader.work(Op::Transpose(order), &[value]) } else { transposed(reader, value, &order) }
}

/// Takes the diagonal of each repeated label, and sums over those that are not `kept`.
fn keep_only<S: Speller>(reader: &mut S, term: Term<S::Value>, kept: &[u8]) -> Result<Term<S::Value>, S::Error> {
    let Term { mut value, labels } = term;
    let (repeats, firsts): (Vec<usize>, Vec<usize>) =
        (0..labels.len()).partition(|&axis| labels[..axis].contains(&labels[axis]));
    if !repeats.is_empty() {
        let shape = reader.shape_of(&value);
        let slices = repeats.into_iter().map(|axis| SliceAxis { axis, start: 0, end: 1, step: 1 });
        value = reader.arrange(Op::Slice(slices.collect()), &[value])?;
        value = reader.view_of(value, &Vec::from_iter(firsts.iter().map(|&axis| shape[axis])))?;
    }
    let mut labels: Vec<u8> = firsts.into_iter().map(|axis| labels[axis]).collect();
    let axes: Vec<usize> = (0..labels.len()).filter(|&axis| !kept.contains(&labels[axis])).collect();
    if !axes.is_empty() {
        value = reader.work(Op::Reduce { kind: Reduce::Sum, axes, keep_dims: false }, &[value])?;
        labels.retain(|label| kept.contains(label));
    }
    Ok(Term { value, labels })
}

fn multiply<S: Speller>(
    reader: &mut S,
    left: Term<S::Value>,
    right: Term<S::Value>,
    kept: &[u8],
) -> Result<Term<S::Value>, S::Error> {
    let (shared, rows): (Vec<u8>, Vec<u8>) = left.labels.iter().partition(|label| right.labels.contains(label));
    let (batch, summed): (Vec<u8>, Vec<u8>) = shared.iter().partition(|label| kept.contains(label));
    let columns: Vec<u8> = right.labels.iter().copied().filter(|label| !shared.contains(label)).collect();
    let (left, [row_sizes, _]) = as_matrices(reader, left, &batch, [&rows, &summed])?;
    let (right, [_, column_sizes]) = as_matrices(reader, right, &batch, [&summed, &columns])?;
    let result = match summed.is_empty() {
        true => reader.work(Op::Binary(Binary::Mul), &[left, right])?,
        false => reader.product(left, right)?,
    };
    let dims = [&reader.shape_of(&result)[..batch.len()], &row_sizes, &column_sizes].concat();
    Ok(Term { value: reader.view_of(result, &dims)?, labels: [batch, rows, columns].concat() })
}

/// Arranges a term as batch axes, rows and columns. Also returns the sizes that make up the last two.
#[allow(clippy::type_complexity)]
fn as_matrices<S: Speller>(
    reader: &mut S,
    Term { value, labels }: Term<S::Value>,
    batch: &[u8],
    sides: [&[u8]; 2],
) -> Result<(S::Value, [Vec<u64>; 2]), S::Error> {
    let shape = reader.shape_of(&value);
    let sizes = |group: &[u8]| Vec::from_iter(positions(&labels, group).into_iter().map(|axis| shape[axis]));
    let arranged = transposed(reader, value, &positions(&labels, &[batch, sides[0], sides[1]].concat()))?;
    let sides = sides.map(sizes);
    let dims = [sizes(batch), vec![product(&sides[0]), product(&sides[1])]].concat();
    Ok((reader.view_of(arranged, &dims)?, sides))
}

/// Where each of `wanted` stands in `labels`.
fn positions(labels: &[u8], wanted: &[u8]) -> Vec<usize> {
    wanted.iter().filter_map(|label| labels.iter().position(|other| other == label)).collect()
}

/// A label per axis for each operand and for the result, with digits for the axes under an ellipsis.
fn parse(equation: &str, ranks: &[usize]) -> Option<(Vec<Vec<u8>>, Vec<u8>)> {
    let equation = equation.replace(' ', "");
    let (inputs, output) =
        equation.split_once("->").map_or((&*equation, None), |(inputs, output)| (inputs, Some(output)));
    let hidden = |term: &str, rank: usize| if term.contains("...") { (rank + 3).saturating_sub(term.len()) } else { 0 };
    let spell = |term: &str, count: usize| {
        Some(term.replace("...", "0123456789".get(10usize.checked_sub(count)?..)?).into_bytes())
    };
    let written = inputs.split(',').zip(ranks);
    let most_hidden = written.clone().map(|(term, &rank)| hidden(term, rank)).max()?;
    let terms = written.map(|(term, &rank)| spell(term, hidden(term, rank)).filter(|labels| labels.len() == rank));
    let terms: Vec<Vec<u8>> = terms.collect::<Option<_>>().filter(|_| inputs.split(',').count() == ranks.len())?;
    let all = terms.concat();
    let output = match output {
        Some(output) => spell(output, most_hidden)?,
        // The hidden axes, and then in alphabetical order those that occur once.
        None => {
            let stays = |label: &u8| match all.iter().filter(|other| *other == label).count() {
                0 => false,
                count => count == 1 || label.is_ascii_digit(),
            };
            (0..=u8::MAX).filter(stays).collect()
        }
    };
    let is_sound = |(place, label)| all.contains(label) && !output[..place].contains(label);
    output.iter().enumerate().all(is_sound).then_some((terms, output))
}
