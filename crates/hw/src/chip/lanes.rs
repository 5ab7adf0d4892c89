//! The whole lanes that a mode has on an array of any size.

use super::{Array, Mode, Scales};

/// Keeps an exact fit from rounding the wrong way when a scale is no binary fraction.
const MARGIN: f64 = 1.0 + 1e-12;

/// What one pass of a mode takes at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lanes {
    pub pixels: u64,
    pub in_channels: u64,
    pub out_channels: u64,
    /// Above 1 on an array too small for one lane of each, which then takes this many turns at each row.
    pub turns: u64,
}

impl Array {
    /// What is left over from rounding one loop's lanes down goes to the next, and last to the input channels.
    pub fn lanes(&self, mode: &Mode) -> Lanes {
        let Mode { pixels, in_channels, out_channels, .. } = *mode;
        let mut lanes = Lanes { pixels, in_channels, out_channels, turns: 1 };
        if [self.rows, self.cols] == self.modes_at || !mode.scales {
            return lanes;
        }
        let sums_channels = in_channels > 1;
        let mut spare = 1.0;
        for (size, written_at, scales) in
            [(self.cols, self.modes_at[1], self.cols_scale), (self.rows, self.modes_at[0], self.rows_scale)]
        {
            spare *= size as f64 / written_at as f64;
            spare = match scales {
                Scales::Pixels => grow(&mut lanes.pixels, spare),
                Scales::InChannels if sums_channels => grow(&mut lanes.in_channels, spare),
                Scales::Channels if sums_channels => {
                    // Doublings go to output and input channels in turn.
                    let for_inputs = ((spare.log2() / 2.0) * MARGIN).trunc().exp2();
                    let rest = grow(&mut lanes.in_channels, for_inputs);
                    grow(&mut lanes.out_channels, spare / for_inputs * rest)
                }
                Scales::InChannels | Scales::Channels | Scales::OutChannels => grow(&mut lanes.out_channels, spare),
            };
        }
        if sums_channels {
            spare = grow(&mut lanes.in_channels, spare);
        }
        for lane in [&mut lanes.out_channels, &mut lanes.pixels] {
            if spare * MARGIN < 1.0 {
                spare = grow(lane, spare);
            }
        }
        Lanes { turns: (1.0 / (spare * MARGIN)).ceil() as u64, ..lanes }
    }

    /// The lanes of its widest mode for other work than products, in all its copies.
    pub fn vector_lanes(&self) -> f64 {
        let width = |mode: &Mode| {
            let Lanes { pixels, out_channels, turns, .. } = self.lanes(mode);
            // A mode whose rows take several cycles needs as many fewer lanes.
            pixels as f64 * out_channels as f64 / (turns as f64 * mode.cycles_per_row.max(1.0))
        };
        self.modes.values().filter(|mode| !mode.multiplies()).map(width).fold(0.0, f64::max) * self.count as f64
    }

    /// The `[rows, columns]` of a mode's pixel lanes.
    pub fn patch(&self, Lanes { pixels, .. }: Lanes) -> [u64; 2] {
        let tallest = if self.square_pixels { pixels.isqrt() } else { 1 };
        let rows = (1..=tallest).rfind(|&rows| pixels.is_multiple_of(rows)).unwrap_or(1);
        [rows, pixels / rows]
    }

    /// The product mode that loses the most multipliers to whole lanes at this size, and how many it loses.
    pub fn idle_macs(&self) -> Option<(&str, u64)> {
        let scale = (self.rows * self.cols) as f64 / (self.modes_at[0] * self.modes_at[1]) as f64;
        let lost = |mode: &Mode| {
            let Lanes { pixels, in_channels, out_channels, turns } = self.lanes(mode);
            let written = mode.pixels as f64 * mode.in_channels as f64 * mode.out_channels as f64;
            let used = pixels as f64 * in_channels as f64 * out_channels as f64 / turns as f64;
            // A mode whose rows take several cycles may have more lanes than the array has multipliers.
            let units = (self.modes_at[0] * self.modes_at[1]) as f64 * self.macs_per_unit();
            let macs_per_lane = ((mode.window[0] * mode.window[1]) as f64).min(units / written);
            ((written * scale - used) * macs_per_lane * MARGIN) as u64
        };
        let products = self.modes.iter().filter(|(_, mode)| mode.multiplies() && mode.scales);
        products.map(|(name, mode)| (name.as_str(), lost(mode))).filter(|mode| mode.1 > 0).max_by_key(|mode| mode.1)
    }
}

/// Scales a number of lanes to a whole one of at least 1, and returns the factor that is left.
fn grow(lanes: &mut u64, factor: f64) -> f64 {
    let wanted = *lanes as f64 * factor;
    *lanes = ((wanted * MARGIN) as u64).clamp(1, u32::MAX.into());
    wanted / *lanes as f64
}
