//! Which input rows a range of output rows needs: the geometry of tiles and halos.

use std::ops::Range;

use npusim_ir::Window;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RowMap {
    pub input: u64,
    pub output: u64,
    /// `None` where input rows are simply in proportion to output rows.
    slide: Option<Slide>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Slide {
    stride: u64,
    extent: u64,
    pad: u64,
}

impl RowMap {
    /// For work that cannot be split by rows.
    pub const INDIVISIBLE: Self = Self::proportional(1, 1);

    pub const fn proportional(input: u64, output: u64) -> Self {
        Self { input, output, slide: None }
    }

    pub fn sliding(window: &Window, input: u64, output: u64) -> Self {
        // Rows that a long stride steps over are still made, so neighbouring tiles leave no gap.
        let extent = window.extent(0).max(window.stride[0]);
        let slide = Slide { stride: window.stride[0], extent, pad: window.pads(0, input)[0] };
        Self { input, output, slide: Some(slide) }
    }

    /// This map, with `next` applied to its output.
    pub fn then(self, next: Self) -> Self {
        if next.slide.is_none() && next.input == next.output && next != Self::INDIVISIBLE {
            return self;
        }
        let slide = self.slide.zip(next.slide).filter(|_| self.output == next.input).and_then(|(first, second)| {
            Some(Slide {
                stride: first.stride.checked_mul(second.stride)?,
                extent: (second.extent - 1).checked_mul(first.stride)?.checked_add(first.extent)?,
                pad: second.pad * first.stride + first.pad,
            })
        });
        Self { input: self.input, output: next.output, slide }
    }

    pub fn input_rows(&self, rows: &Range<u64>) -> Range<u64> {
        let (start, end) = match self.slide {
            None => (scale(rows.start, self.input, self.output), scale_up(rows.end, self.input, self.output)),
            Some(Slide { stride, extent, pad }) => (
                (rows.start * stride).saturating_sub(pad),
                ((rows.end - 1) * stride).saturating_add(extent).saturating_sub(pad),
            ),
        };
        let end = if rows.end == self.output { self.input } else { end.clamp(1, self.input) };
        start.min(end - 1)..end
    }

    /// The most input rows that any `count` consecutive output rows need.
    pub fn most_input_rows(&self, count: u64) -> u64 {
        let inside = match self.slide {
            None if self.input.is_multiple_of(self.output) => count * (self.input / self.output),
            None => scale_up(count, self.input, self.output) + 1,
            Some(Slide { stride, extent, .. }) => ((count - 1) * stride).saturating_add(extent),
        };
        let last = self.input_rows(&(self.output - count..self.output));
        inside.max(last.end - last.start).min(self.input)
    }
}

/// `value x part / whole`, rounded down.
pub(crate) fn scale(value: u64, part: u64, whole: u64) -> u64 {
    (u128::from(value) * u128::from(part) / u128::from(whole)) as u64
}

/// `value x part / whole`, rounded up.
pub(crate) fn scale_up(value: u64, part: u64, whole: u64) -> u64 {
    match value.checked_mul(part) {
        Some(product) => product.div_ceil(whole),
        None => (u128::from(value) * u128::from(part)).div_ceil(u128::from(whole)) as u64,
    }
}
