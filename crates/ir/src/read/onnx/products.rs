//! Matrix products: Gemm, MatMul and Einsum.

use super::constant::Constant;
use super::import::Value;
use super::lowering::{Lowered, Lowering, invalid, sizes_of, unsupported};
use crate::tensor::product;
use crate::{Binary, DType, Op};

impl<'a> Lowering<'_, 'a> {
    /// Operand `position`, with its last two axes exchanged if the attribute `flag` says so.
    fn factor(&mut self, position: usize, flag: &str) -> Lowered<Value<'a>> {
        let value = self.operand(position)?;
        let mut order: Vec<usize> = (0..self.shape(&value).len()).collect();
        if let (true, [.., rows, columns]) = (self.node.flag(flag), &mut order[..]) {
            std::mem::swap(rows, columns);
        }
        self.transposed(value, &order)
    }

    pub fn gemm(&mut self) -> Lowered<Value<'a>> {
        let (left, right) = (self.factor(0, "transA")?, self.factor(1, "transB")?);
        self.multiply(left, right, self.optional(2))
    }

    pub fn matmul(&mut self) -> Lowered<Value<'a>> {
        let (mut left, mut right) = (self.factor(0, "transA")?, self.factor(1, "transB")?);
        let (left_shape, right_shape) = (self.shape(&left), self.shape(&right));
        if let [length] = left_shape[..] {
            left = self.view(left, &[1, length])?;
        }
        if let [length] = right_shape[..] {
            right = self.view(right, &[length, 1])?;
        }
        let result = self.multiply(left, right, self.optional(2))?;
        // The axis that a vector was given goes again.
        let mut dims = self.shape(&result).0;
        if left_shape.len() == 1 {
            dims.remove(dims.len() - 2);
        }
        if right_shape.len() == 1 {
            dims.pop();
        }
        self.view(result, &dims)
    }

    /// A product with weights packed in blocks of a few bits, which count as bytes.
    pub fn packed_matmul(&mut self) -> Lowered<Value<'a>> {
        let shape = sizes_of("K and N", &[self.node.int("K", 0), self.node.int("N", 0)])?;
        let weights = self.stored(Constant::new(shape.into(), DType::Int8, |_| None)?);
        self.multiply(self.operand(0)?, weights, self.optional(5))
    }

    /// `left x right + addend`: a dense layer where the right side is a stored matrix.
    fn multiply(&mut self, left: Value<'a>, right: Value<'a>, mut addend: Option<Value<'a>>) -> Lowered<Value<'a>> {
        let (left_shape, right_shape) = (self.shape(&left), self.shape(&right));
        let result = match (&right, &right_shape[..]) {
            (Value::Constant(..), &[in_features, out_features]) => {
                if left_shape.last() != Some(&in_features) {
                    return invalid(format!(
                        "its weights are for {in_features} input features, but it gets {left_shape}"
                    ));
                }
                self.weights(&right)?;
                let bias = addend.take_if(|addend| matches!(addend, Value::Constant(..))).is_some();
                self.emit(Op::Dense { out_features, bias }, &[left])?
            }
            _ => self.emit(Op::MatMul, &[left, right])?,
        };
        match addend {
            Some(addend) => self.emit(Op::Binary(Binary::Add), &[result, addend]),
            None => Ok(result),
        }
    }

    /// Equations that are one transpose, or one batched matrix product between transposes.
    pub fn einsum(&mut self) -> Lowered<Value<'a>> {
        let operands = self.present();
        let ranks: Vec<usize> = operands.iter().map(|operand| self.shape(operand).len()).collect();
        let too_hard = || unsupported("the equation is more than a transpose or a matrix product");
        let Some((terms, output)) = parse_equation(self.node.text("equation"), &ranks) else { return too_hard() };
        let (a, b) = match &terms[..] {
            [only] if only.len() == output.len() => {
                return self.emit(Op::Transpose(positions(only, &output)), &operands);
            }
            [a, b] => (a, b),
            _ => return too_hard(),
        };
        let select = |from: &[u8], other: &[u8], shared: bool, kept: bool| -> Vec<u8> {
            from.iter().copied().filter(|c| other.contains(c) == shared && output.contains(c) == kept).collect()
        };
        let (batch, summed) = (select(a, b, true, true), select(a, b, true, false));
        let (rows, columns) = (select(a, b, false, true), select(b, a, false, true));
        if batch.len() + summed.len() + rows.len() != a.len() || batch.len() + summed.len() + columns.len() != b.len() {
            return too_hard();
        }
        let (left, [mut dims, row_sizes, _]) = self.as_matrices(operands[0].clone(), a, [&batch, &rows, &summed])?;
        let (right, [_, _, column_sizes]) = self.as_matrices(operands[1].clone(), b, [&batch, &summed, &columns])?;
        let result = self.multiply(left, right, None)?;
        dims.extend(row_sizes.into_iter().chain(column_sizes));
        let result = self.view(result, &dims)?;
        self.transposed(result, &positions(&[batch, rows, columns].concat(), &output))
    }

    /// Arranges the axes named `labels` as batch axes, rows and columns. Also returns the sizes in each group.
    fn as_matrices(
        &mut self,
        value: Value<'a>,
        labels: &[u8],
        groups: [&[u8]; 3],
    ) -> Lowered<(Value<'a>, [Vec<u64>; 3])> {
        let shape = self.shape(&value);
        let sizes =
            groups.map(|group| positions(labels, group).into_iter().map(|axis| shape[axis]).collect::<Vec<_>>());
        let arranged = self.transposed(value, &positions(labels, &groups.concat()))?;
        let dims = [&sizes[0][..], &[product(&sizes[1]), product(&sizes[2])]].concat();
        Ok((self.view(arranged, &dims)?, sizes))
    }
}

/// Where each of `wanted` stands in `labels`.
fn positions(labels: &[u8], wanted: &[u8]) -> Vec<usize> {
    wanted.iter().filter_map(|label| labels.iter().position(|other| other == label)).collect()
}

/// A label per axis for each operand and for the result, with digits for the axes under an ellipsis.
fn parse_equation(equation: &str, ranks: &[usize]) -> Option<(Vec<Vec<u8>>, Vec<u8>)> {
    let equation = equation.replace(' ', "");
    let (inputs, output) = equation.split_once("->")?;
    let hidden = |term: &str, rank: usize| (rank + 3).saturating_sub(term.len());
    let spell = |term: &str, count: usize| {
        let labels = term.replace("...", "9876543210".get(10usize.checked_sub(count)?..)?).into_bytes();
        (0..labels.len()).all(|i| !labels[..i].contains(&labels[i])).then_some(labels)
    };
    let terms = inputs.split(',').zip(ranks);
    let most_hidden =
        terms.clone().filter(|(term, _)| term.contains("...")).map(|(term, &rank)| hidden(term, rank)).max();
    let terms = terms.map(|(term, &rank)| spell(term, hidden(term, rank)).filter(|labels| labels.len() == rank));
    let terms: Vec<Vec<u8>> = terms.collect::<Option<_>>()?;
    let output = spell(output, most_hidden.unwrap_or(0))?;
    let complete =
        terms.len() == ranks.len() && output.iter().all(|label| terms.iter().any(|term| term.contains(label)));
    complete.then_some((terms, output))
}
