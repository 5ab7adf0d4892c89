//! MediaPipe's custom layers. Their options are the bytes of a C struct of 32-bit numbers.

use super::Import;
use super::flat::corrupt;
use super::model::Operator;
use crate::read::ReadResult;
use crate::read::emit::size;
use crate::{Conv, Op, Padding, PoolKind, TensorId, Window};

impl Import<'_> {
    pub(super) fn transposed_with_bias(&mut self, operator: &Operator) -> ReadResult<TensorId> {
        let input = self.input(operator, 0)?;
        let ([out_channels, height, width, _], dtype) = self.weights(operator, 1)?;
        let window = Window { kernel: [height, width], ..window(operator, false)? };
        let conv = Conv { out_channels, window, groups: 1, bias: operator.input(2).is_some() };
        self.emit.add_weighted(Op::ConvTranspose { conv, output_pad: [0; 2] }, &[input], dtype)
    }

    /// The maxima, and where each was.
    pub(super) fn pool_with_indices(&mut self, operator: &Operator) -> ReadResult<Vec<TensorId>> {
        let (input, window) = (self.input(operator, 0)?, window(operator, true)?);
        let pooled = self.emit.add(Op::Pool { kind: PoolKind::Max, window, ceil: false }, &[input])?;
        Ok(vec![pooled, self.emit.on_host(&[input], &[self.emit.dims(pooled)], 1)?[0]])
    }
}

/// The padding (1 is "same"), the strides and perhaps the kernel, each width before its height.
fn window(operator: &Operator, has_kernel: bool) -> ReadResult<Window> {
    let number = |place: usize| {
        let bytes =
            operator.custom_options.as_chunks().0.get(place).ok_or_else(|| corrupt("its options are too short"))?;
        size(i32::from_le_bytes(*bytes).into())
    };
    let kernel = if has_kernel { [number(4)?, number(3)?] } else { [1, 1] };
    Ok(Window::new(kernel, [number(2)?, number(1)?], if number(0)? == 1 { Padding::Same } else { Padding::NONE }))
}
