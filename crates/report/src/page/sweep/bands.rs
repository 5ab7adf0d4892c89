//! A setting's values in rising order, and in the bands that a heat map has room for.

use npusim_sweep::Setting;

const MAX_BANDS: usize = 48;

pub(super) struct Bands {
    /// For each level that some row has, its place in rising order.
    pub ranks: Vec<u32>,
    /// A value, or the first and the last of several.
    pub labels: Vec<String>,
    levels_each: usize,
}

impl Bands {
    pub fn new(setting: &Setting) -> Self {
        let mut is_used = vec![false; setting.levels.len()];
        setting.choices.iter().for_each(|&level| is_used[level as usize] = true);
        let mut order: Vec<usize> = (0..is_used.len()).filter(|&level| is_used[level]).collect();
        let number = |level: usize| setting.levels[level].number().unwrap_or(f64::INFINITY);
        let text = |level: usize| setting.levels[level].to_string();
        order.sort_by(|&a, &b| number(a).total_cmp(&number(b)).then_with(|| natural(&text(a)).cmp(&natural(&text(b)))));
        let mut ranks = vec![0; is_used.len()];
        order.iter().zip(0..).for_each(|(&level, rank)| ranks[level] = rank);
        let levels_each = order.len().div_ceil(MAX_BANDS).max(1);
        let label = |band: &[usize]| match *band {
            [first, .., last] => format!("{}–{}", text(first), text(last)),
            _ => text(band[0]),
        };
        Self { ranks, labels: order.chunks(levels_each).map(label).collect(), levels_each }
    }

    pub fn of(&self, level: u32) -> usize {
        self.ranks[level as usize] as usize / self.levels_each
    }
}

/// Sorts `1x3x96x96` before `1x3x224x224`.
fn natural(text: &str) -> Vec<(usize, &[u8])> {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run)).collect()
}
