//! Figures as people read them. JSON and CSV carry the unrounded numbers instead.

/// `1,234,567`
pub(crate) fn count(value: u64) -> String {
    let mut digits = value.to_string();
    (1..digits.len()).rev().skip(2).step_by(3).for_each(|place| digits.insert(place, ','));
    digits
}

/// At least `digits` significant digits, and never an exponent: `0.0123`, `1.49`, `671`, `12345`.
pub fn significant(value: f64, digits: usize) -> String {
    if value == 0.0 || !value.is_finite() {
        return value.abs().to_string();
    }
    let whole_digits = value.abs().log10().floor() as i64 + 1;
    let decimals = (digits as i64 - whole_digits).clamp(0, 9) as usize;
    format!("{value:.decimals$}")
}

/// `1234.50` as `1,234.5`.
pub(crate) fn figure(digits: &str) -> String {
    let (whole, decimals) = digits.split_once('.').unwrap_or((digits, ""));
    let whole = whole.parse().map_or(whole.into(), count);
    format!("{whole}.{}", decimals.trim_end_matches('0')).trim_end_matches('.').into()
}

/// `301 M`, in powers of 1000.
pub fn scaled(value: u64) -> String {
    in_units(value, 1000.0, &["", " k", " M", " G", " T"])
}

/// `512 B`, `3.38 MiB`
pub(crate) fn bytes(value: u64) -> String {
    in_units(value, 1024.0, &[" B", " KiB", " MiB", " GiB", " TiB"])
}

fn in_units(value: u64, step: f64, units: &[&str]) -> String {
    match (1..units.len()).rfind(|&power| value as f64 >= step.powi(power as i32)) {
        Some(power) => significant(value as f64 / step.powi(power as i32), 3) + units[power],
        None => format!("{value}{}", units[0]),
    }
}

/// `1.489 ms`
pub fn ms(milliseconds: f64) -> String {
    format!("{} ms", significant(milliseconds, 4))
}

/// `520 ms`, `1.52 s`, `3 min 20 s`, `2 h 18 min`
pub(crate) fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        _ if seconds < 1.0 => format!("{} ms", significant(seconds * 1e3, 3)),
        0..60 => format!("{} s", significant(seconds, 3)),
        whole @ 60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        whole => format!("{} h {} min", whole / 3600, whole % 3600 / 60),
    }
}

/// A fraction as `12.3%`.
pub(crate) fn percent(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

/// A relative difference as `+12.3%`.
pub(crate) fn signed_percent(fraction: f64) -> String {
    // Rounded first, and 0 added, so that a tiny shortfall is not "-0.0%".
    format!("{:+.1}%", (fraction * 1000.0).round() / 10.0 + 0.0)
}

/// `part / whole`, and 0 of nothing.
pub(crate) fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_well() {
        assert_eq!([0, 999, 1000, 1_234_567].map(count), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([0.0, 0.012_34, 1.489, 12_345.6].map(|v| significant(v, 3)), ["0", "0.0123", "1.49", "12346"]);
        assert_eq!([1023, 1536, 3 << 20].map(bytes), ["1023 B", "1.50 KiB", "3.00 MiB"]);
        assert_eq!([999, 300_774_272].map(scaled), ["999", "301 M"]);
        assert_eq!([0.5, 200.0, 8300.0].map(duration), ["500 ms", "3 min 20 s", "2 h 18 min"]);
        assert_eq!([-1e-6, -0.036, 0.5].map(signed_percent), ["+0.0%", "-3.6%", "+50.0%"]);
    }
}
