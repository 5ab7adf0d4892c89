//! Finds the kernel, stride and padding that turn one map size into another. The report states none of them.

use super::total_oddity;
use crate::limits::MAX_WINDOW;
use crate::{Padding, Window};

/// What is known of a sliding window.
#[derive(Clone, Copy)]
pub(super) struct Evidence {
    pub input: [u64; 2],
    pub output: [u64; 2],
    /// The kernel, where the C model's weights show it.
    pub kernel: Option<[u64; 2]>,
    /// Pooling usually steps by its own size; a convolution by as little as will do.
    pub is_pooling: bool,
}

/// A window that explains the sizes, and how unusual a network would be to have it.
pub(super) type Candidate = (u32, Window);

#[derive(Clone, Copy, PartialEq)]
enum Border {
    Valid,
    Same,
    Dilated,
    /// Whatever padding the sizes call for.
    Other,
}

impl Evidence {
    /// Every window of `area` positions that fits.
    pub fn windows_of_area(&self, area: u64) -> Vec<Candidate> {
        let sides = (1..=area.isqrt().min(256)).filter(|&side| area.is_multiple_of(side));
        let kernels = sides.flat_map(|side| [[area / side, side], [side, area / side]]);
        kernels.flat_map(|kernel| self.windows(kernel)).collect()
    }

    /// For pooling whose size is not given: windows as large as the step, or a little larger, or the whole axis.
    pub fn likely_pooling(&self) -> Vec<Candidate> {
        let kernel = |extra: u64| {
            [0, 1].map(|axis| match (self.input[axis], self.output[axis]) {
                (1, _) => 1,
                (input, output) => ((input / output).max(2) + extra).min(input),
            })
        };
        let stepping = |step: u64| {
            [0, 1].map(|axis| if self.output[axis] == 1 { step.min(self.input[axis]) } else { kernel(0)[axis] })
        };
        let square = stepping(kernel(0)[usize::from(self.output[0] == 1)]);
        [square, kernel(0), kernel(1)].into_iter().flat_map(|kernel| self.windows(kernel)).collect()
    }

    fn windows(&self, kernel: [u64; 2]) -> Vec<Candidate> {
        if kernel.iter().any(|&side| side > MAX_WINDOW) {
            return Vec::new();
        }
        let borders = [Border::Valid, Border::Same, Border::Dilated, Border::Other];
        borders.into_iter().filter_map(|border| self.window(kernel, border)).collect()
    }

    fn window(&self, kernel: [u64; 2], border: Border) -> Option<Candidate> {
        let [down, across] = [0, 1].map(|axis| self.strides(axis, kernel[axis], border));
        let shared = down.iter().find(|stride| across.contains(stride)).map(|&stride| [stride; 2]);
        let tiles = self.is_pooling && down.contains(&kernel[0]) && across.contains(&kernel[1]);
        let mut stride = if tiles { kernel } else { shared.or(Some([*down.first()?, *across.first()?]))? };
        let mut window = Window::new(kernel, stride, Padding::NONE);
        let mut pads = [[0; 2]; 2];
        for axis in 0..2 {
            let (input, output) = (self.input[axis], self.output[axis]);
            if input == 1 {
                stride[axis] = 1;
            }
            if border == Border::Dilated && kernel[axis] > 1 {
                window.dilation[axis] = (input - output) / (kernel[axis] - 1);
            }
            pads[axis] = Padding::halves(((output - 1) * stride[axis] + kernel[axis]).saturating_sub(input));
        }
        window.stride = stride;
        window.padding = match border {
            Border::Same if pads != [[0; 2]; 2] => Padding::Same,
            Border::Other => Padding::Explicit(pads),
            _ => Padding::NONE,
        };

        let is_map = self.input.iter().all(|&size| size > 1);
        let oddities = [
            (3, matches!(border, Border::Dilated | Border::Other)),
            (2, is_map && kernel[0] != kernel[1]),
            (2, is_map && !tiles && shared.is_none()),
            (4, (0..2).any(|axis| self.input[axis] == 1 && kernel[axis] > 1) && self.input != [1, 1]),
            (2, self.input == [1, 1] && kernel[0] != kernel[1]),
            (4, self.kernel.is_some_and(|known| known != kernel)),
            (1, !self.is_pooling && stride.iter().any(|&step| step > 2)),
            (1, self.is_pooling && !tiles),
            (1, self.is_pooling && border == Border::Same),
        ];
        Some((total_oddity(&oddities), window))
    }

    /// The strides that fit one axis, smallest first.
    fn strides(&self, axis: usize, kernel: u64, border: Border) -> Vec<u64> {
        let (input, output) = (self.input[axis], self.output[axis]);
        let fits = |&stride: &u64| match border {
            Border::Valid => input >= kernel && (input - kernel) / stride + 1 == output,
            Border::Same => input.div_ceil(stride) == output,
            Border::Dilated if kernel == 1 => stride == 1 && input == output,
            Border::Dilated => stride == 1 && input > output && (input - output).is_multiple_of(kernel - 1),
            Border::Other => {
                let reach = (output - 1) * stride + kernel;
                stride == ((input + output / 2) / output).max(1) && reach >= input && reach - input < 2 * kernel
            }
        };
        let spread = input.saturating_sub(kernel) / (output - 1).max(1);
        let mut strides = vec![1, 2, 3, 4, kernel, spread, input / output, input.div_ceil(output)];
        strides.retain(|stride| (1..=MAX_WINDOW).contains(stride) && fits(stride));
        strides.sort_unstable();
        strides
    }
}

/// The least unusual candidate, the first of equals, and whether another is as likely.
pub(super) fn likeliest<T: Copy + PartialEq>(candidates: &[(u32, T)]) -> Option<(T, bool)> {
    let &(least, best) = candidates.iter().min_by_key(|(oddity, _)| *oddity)?;
    Some((best, candidates.iter().any(|&(oddity, other)| oddity == least && other != best)))
}

pub(super) fn describe(window: &Window) -> String {
    let Window { kernel: [height, width], stride: [down, across], .. } = window;
    let padded = if window.padding == Padding::NONE { "an unpadded" } else { "a padded" };
    format!("{padded} {height}x{width} window with stride {down}x{across}")
}
