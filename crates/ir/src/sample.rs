//! What a small sample of a layer's 8-bit weights shows: whether they were pruned, and how well they compress.

/// Trained weights have some zeros by chance.
const PRUNED_PCT: usize = 50;
/// A first look takes this many runs of this many neighbours from near the start, since each run is a cache miss and
/// each far one a page fault.
const RUNS: usize = 16;
const NEAR_BYTES: usize = 1 << 15;
const STRIDED_SAMPLES: usize = 1024;
/// The entropy of bell-shaped whole numbers, less the logarithm of their mean size.
const BELL_BITS: f64 = 2.3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WeightSample {
    /// The share that are zero, from 0 to 99, where they were pruned.
    pub sparsity_pct: u8,
    /// The information in one weight, to a hundredth of a bit: the least that a lossless code takes.
    pub bits: Option<f64>,
    /// Whether they and its constant operands are another node's, and so stored once: in a later turn of a loop, or
    /// in an embedding that is tied to the last layer.
    pub is_shared: bool,
}

impl WeightSample {
    pub fn of_signed(weights: &[u8]) -> Self {
        Self::of(weights, |byte| (byte as i8).unsigned_abs())
    }

    /// Their zero point is taken to be their median.
    pub fn of_unsigned(weights: &[u8]) -> Self {
        let mut first_look: Vec<u8> = runs(weights).collect();
        first_look.sort_unstable();
        let Some(&median) = first_look.get(first_look.len() / 2) else { return Self::default() };
        Self::of(weights, |byte| byte.abs_diff(median))
    }

    fn of(weights: &[u8], size: impl Fn(u8) -> u8) -> Self {
        let mut counts = Counts::of(runs(weights).map(&size));
        if 100 * counts.zeros >= counts.all * PRUNED_PCT / 5 {
            // An odd step keeps the sample off any one column of a power-of-two matrix.
            let step = (weights.len() / STRIDED_SAMPLES) | 1;
            counts = Counts::of(weights.iter().step_by(step).map(|&byte| size(byte)));
        }
        let Counts { all, zeros, total_size } = counts;
        // Weights that are all zero are placeholders.
        if zeros == all {
            return Self::default();
        }
        let (zeros_pct, zero_share) = (100 * zeros / all, zeros as f64 / all as f64);
        let bits = bits_with_zeros((total_size as f64 / (all - zeros) as f64).log2() + BELL_BITS, zero_share);
        let sparsity_pct = if zeros_pct < PRUNED_PCT { 0 } else { zeros_pct as u8 };
        Self { sparsity_pct, bits: Some((bits * 100.0).round() / 100.0), is_shared: false }
    }
}

/// The information in each of some values, if a share of them are zeros at random places and the others have `bits`.
pub fn bits_with_zeros(bits: f64, zero_share: f64) -> f64 {
    let surprise = |share: f64| if share > 0.0 { -share * share.log2() } else { 0.0 };
    surprise(zero_share) + surprise(1.0 - zero_share) + (1.0 - zero_share) * bits
}

fn runs(weights: &[u8]) -> impl Iterator<Item = u8> {
    let near = &weights[..weights.len().min(NEAR_BYTES)];
    near.chunks(near.len().div_ceil(RUNS).max(1)).flat_map(|part| part.iter().take(RUNS).copied())
}

#[derive(Default)]
struct Counts {
    all: usize,
    zeros: usize,
    total_size: usize,
}

impl Counts {
    fn of(sizes: impl Iterator<Item = u8>) -> Self {
        sizes.fold(Self::default(), |Self { all, zeros, total_size }, size| Self {
            all: all + 1,
            zeros: zeros + usize::from(size == 0),
            total_size: total_size + usize::from(size),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::WeightSample;

    #[test]
    fn bits_follow_the_size_of_weights_and_their_zeros() {
        let repeated = |pattern: &[i8]| Vec::from_iter(pattern.iter().cycle().take(40_000).map(|&weight| weight as u8));
        // log2(16) + 2.3.
        let dense = WeightSample { sparsity_pct: 0, bits: Some(6.3), is_shared: false };
        assert_eq!(WeightSample::of_signed(&repeated(&[8, -24])), dense);
        // Which quarter is not zero takes 0.81 bits, and their values a quarter of 6.3.
        let pruned = WeightSample::of_signed(&repeated(&[0, 0, 16, 0]));
        assert_eq!((pruned.sparsity_pct, pruned.bits.map(|bits| (bits * 10.0).round())), (75, Some(24.0)));
        assert_eq!(WeightSample::of_unsigned(&repeated(&[100, 100, 116, 100])), pruned);
        for placeholder in [vec![], vec![0; 1000]] {
            assert_eq!(WeightSample::of_signed(&placeholder), WeightSample::default());
            assert_eq!(WeightSample::of_unsigned(&placeholder), WeightSample::default());
        }
    }
}
