//! Matrix products: Gemm, MatMul and their packed and grouped forms.

use super::constant::Constant;
use super::importer::Value;
use super::lowering::{Lowered, Lowering, invalid, sizes_of};
use crate::read::spell;
use crate::{Binary, DType, Op};

impl<'a> Lowering<'_, 'a> {
    /// Operand `position`, with its last two axes exchanged if the attribute `flag` says so. ONNX Runtime's
    /// `transBatchA` and `transBatchB` first move its leading axis in front of its last.
    fn factor(&mut self, position: usize, flag: &str) -> Lowered<Value<'a>> {
        let value = self.operand(position)?;
        let mut order: Vec<usize> = (0..self.shape(&value).len()).collect();
        if let (true, [leading @ .., _]) = (self.node.flag(&flag.replace("trans", "transBatch")), &mut order[..]) {
            leading.rotate_left(leading.len().min(1));
        }
        if let (true, [.., rows, columns]) = (self.node.flag(flag), &mut order[..]) {
            std::mem::swap(rows, columns);
        }
        spell::transposed(self, value, &order)
    }

    pub fn gemm(&mut self) -> Lowered<Value<'a>> {
        let (left, right) = (self.factor(0, "transA")?, self.factor(1, "transB")?);
        let [length] = self.shape(&left)[..] else { return self.multiply(left, right, self.optional(2)) };
        let row = self.view(left, &[1, length])?;
        let result = self.multiply(row, right, self.optional(2))?;
        self.adapt(Op::Reshape(vec![-1]), result)
    }

    /// A product in 8 bits with a float result. A float input is quantised first.
    pub fn matmul_to_float(&mut self) -> Lowered<Value<'a>> {
        let input = self.operand(0)?;
        let own = Some(self.dtype(&input)).filter(|dtype| dtype.is_float());
        if own.is_some() {
            self.operands[0] = Some(self.adapt(Op::Convert(DType::Int8), input)?);
        }
        let sums = self.matmul()?;
        self.emit(Op::Convert(own.unwrap_or(DType::Fp32)), &[sums])
    }

    /// Each row is multiplied by the matrices that its indices choose.
    pub fn grouped_matmul(&mut self) -> Lowered<Value<'a>> {
        let (input, matrices, indices) = (self.operand(0)?, self.factor(1, "transB")?, self.operand(2)?);
        let (&[rows, depth], &[_, _, width], &[_, chosen]) =
            (&self.shape(&input)[..], &self.shape(&matrices)[..], &self.shape(&indices)[..])
        else {
            return invalid("its input, weights and indices need 2, 3 and 2 axes");
        };
        let matrices = self.adapt_many(Op::Gather { axis: 0 }, &[matrices, indices])?;
        let vectors = self.view(input, &[rows, 1, 1, depth])?;
        let result = self.emit(Op::MatMul, &[vectors, matrices])?;
        self.view(result, &[rows, chosen, width])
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

    /// A product with weights packed in blocks of a few bits.
    pub fn packed_matmul(&mut self) -> Lowered<Value<'a>> {
        let shape = sizes_of("K and N", &[self.node.int("K", 0), self.node.int("N", 0)])?;
        let weights = self.stored(Constant::shaped(shape.into(), self.packed_type()?)?);
        self.multiply(self.operand(0)?, weights, self.optional(5))
    }

    /// A few bits, and a share of each block's scale and of any zero point. Those are operands 2 and 3.
    pub fn packed_type(&self) -> Lowered<DType> {
        let bits = self.node.int("bits", 4) as f64;
        let bits_of =
            |value: Value<'a>| Some(self.dtype(&value)).filter(|dtype| dtype.is_float()).map_or(bits, DType::bits);
        let block_bits: f64 = [2, 3].into_iter().filter_map(|position| self.optional(position)).map(bits_of).sum();
        let block = self.node.int("block_size", 128);
        DType::packed(bits + block_bits / block as f64)
            .map_or_else(|| invalid(format!("weights cannot have {bits} bits in blocks of {block}")), Ok)
    }

    /// `left x right + addend`: a dense layer where the right side is a stored matrix.
    pub fn multiply(&mut self, left: Value<'a>, right: Value<'a>, mut addend: Option<Value<'a>>) -> Lowered<Value<'a>> {
        let (left_shape, right_shape) = (self.shape(&left), self.shape(&right));
        let result = match (&right, &right_shape[..]) {
            (Value::Constant(..), &[in_features, out_features]) => {
                if left_shape.last() != Some(&in_features) {
                    return invalid(format!(
                        "its weights are for {in_features} input features, but it gets {left_shape}"
                    ));
                }
                self.take_weights(&right);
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
}
