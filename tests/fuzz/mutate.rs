//! Random damage to files and settings.

use fastrand::Rng;
use npusim_hw::{Profile, Value, parse_value};

/// Sizes at and around the limits, and the edges of the integer types.
const SIZES: [u64; 20] = [
    0,
    1,
    1,
    2,
    3,
    7,
    64,
    1000,
    4096,
    65_536,
    65_537,
    1 << 20,
    1_000_000_000,
    1 << 31,
    1 << 32,
    1 << 34,
    1 << 48,
    i64::MAX as u64,
    1 << 63,
    u64::MAX,
];
/// Most of these pass a profile's validation, and so reach the scheduler.
const SETTINGS: [&str; 14] =
    ["0", "0", "1", "1", "2", "3", "64", "1024", "4096", "1000000", "1000000000", "1000000000", "1e-6", "1e-300"];
const ODD_NUMBERS: [&str; 6] = ["-1", "0.5", "1e308", "1e-320", "nan", "1e999"];

pub fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

pub fn size(rng: &mut Rng) -> u64 {
    *pick(rng, &SIZES)
}

pub fn damaged(rng: &mut Rng, content: &[u8]) -> Vec<u8> {
    let mut content = content.to_vec();
    for _ in 0..rng.usize(1..4) {
        content = match std::str::from_utf8(&content) {
            _ if content.is_empty() => break,
            Ok(text) if rng.u8(..10) < 7 => with_number_replaced(rng, text).into(),
            Ok(text) if rng.bool() => with_line_changed(rng, text).into(),
            _ => with_bytes_changed(rng, content),
        };
    }
    content
}

/// Replaces one number, or every number like it: shapes that must agree then still do.
fn with_number_replaced(rng: &mut Rng, text: &str) -> String {
    let pieces = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let pieces: Vec<&str> = pieces.map(|piece| std::str::from_utf8(piece).unwrap()).collect();
    let numbers = (0..pieces.len()).filter(|&index| pieces[index].as_bytes()[0].is_ascii_digit());
    let Some(chosen) = rng.choice(numbers.collect::<Vec<_>>()) else { return text.into() };
    let new = if rng.u8(..8) == 0 { pick(rng, &ODD_NUMBERS).to_string() } else { size(rng).to_string() };
    let everywhere = rng.bool();
    let is_replaced = |index| index == chosen || (everywhere && pieces[index] == pieces[chosen]);
    (0..pieces.len()).map(|index| if is_replaced(index) { new.as_str() } else { pieces[index] }).collect()
}

fn with_line_changed(rng: &mut Rng, text: &str) -> String {
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    let (line, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    match rng.u8(..3) {
        0 => _ = lines.remove(line),
        1 => lines.insert(line, lines[other]),
        _ => lines.swap(line, other),
    }
    lines.concat()
}

fn with_bytes_changed(rng: &mut Rng, mut content: Vec<u8>) -> Vec<u8> {
    let start = rng.usize(..content.len());
    match rng.u8(..8) {
        0 => content.truncate(start),
        1 | 2 => content[start..].iter_mut().zip((size(rng) as u32).to_le_bytes()).for_each(|(old, new)| *old = new),
        3 | 4 => content[start] ^= 1 << rng.u8(..8),
        _ => content[start] = *pick(rng, &[0, 1, 2, 3, 127, 255]),
    }
    content
}

/// The profile with up to `count` values set to extremes, as by `--set`. Those that it refuses are left out.
pub fn with_extremes(rng: &mut Rng, mut profile: Profile, count: usize) -> Profile {
    let values: Vec<(String, Value)> = profile.values().into_iter().map(|(key, old)| (key, old.clone())).collect();
    // Few keys describe the hardware, and many the host's kernels.
    let hardware: Vec<_> = values.iter().filter(|(key, _)| !key.starts_with("host.kernels")).cloned().collect();
    let usual = *pick(rng, &SETTINGS);
    for _ in 0..count {
        let from = if rng.bool() { &values } else { &hardware };
        let (key, old) = pick(rng, from);
        let mut extreme = |old: &Value| match old {
            Value::Bool(flag) => Value::Bool(!flag),
            Value::Number(_) if rng.bool() => parse_value(usual),
            Value::Number(_) => parse_value(SETTINGS[rng.usize(..SETTINGS.len())]),
            other => other.clone(),
        };
        let new = match old {
            Value::Array(items) => items.iter().map(extreme).collect(),
            _ => extreme(old),
        };
        if let Ok(changed) = profile.with(&[(key, new)]) {
            profile = changed;
        }
    }
    profile
}
