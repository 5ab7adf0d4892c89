//! Element types, and the packed types in which values are only stored.

use std::fmt;
use std::str::FromStr;

/// Values for which a [`DType::Packed`] gives its size. The groups of the usual formats all divide it.
const PACK: u64 = 256;

/// Element type. Signedness does not change cost, so `uint8` reads as `Int8`, as do booleans.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    /// Narrower types count as this one.
    Int4,
    Int8,
    Int16,
    /// Indices and accumulators; 64-bit indices too, which deployment tools narrow.
    Int32,
    Bf16,
    Fp16,
    Fp32,
    /// llama.cpp's groups of 32 values with a 16-bit scale. `Q4_1` has an offset too.
    Q4_0,
    Q4_1,
    Q8_0,
    /// Any other groups with scales: the bits that 256 values take.
    Packed(u16),
}

const NAMES: [(DType, &str); 10] = [
    (DType::Int4, "int4"),
    (DType::Int8, "int8"),
    (DType::Int16, "int16"),
    (DType::Int32, "int32"),
    (DType::Bf16, "bf16"),
    (DType::Fp16, "fp16"),
    (DType::Fp32, "fp32"),
    (DType::Q4_0, "q4_0"),
    (DType::Q4_1, "q4_1"),
    (DType::Q8_0, "q8_0"),
];

impl DType {
    /// Groups whose values take `bits` each, with their share of the scales. `None` outside 1 to 32 bits.
    pub fn packed(bits: f64) -> Option<Self> {
        (1.0..=32.0).contains(&bits).then(|| Self::Packed((bits * PACK as f64).round() as u16))
    }

    /// Of one element, with its share of any scales.
    pub fn bits(self) -> f64 {
        self.pack_bits() as f64 / PACK as f64
    }

    /// The size of this many elements. Sizes go by bits, so that an element need not be whole bytes.
    pub fn bytes_of(self, elements: u64) -> u64 {
        (u128::from(elements) * u128::from(self.pack_bits())).div_ceil(u128::from(8 * PACK)).min(u64::MAX.into()) as u64
    }

    fn pack_bits(self) -> u64 {
        match self {
            Self::Int4 => 4 * PACK,
            Self::Int8 => 8 * PACK,
            Self::Int16 | Self::Bf16 | Self::Fp16 => 16 * PACK,
            Self::Int32 | Self::Fp32 => 32 * PACK,
            Self::Q4_0 => 4 * PACK + 16 * PACK / 32,
            Self::Q4_1 => 4 * PACK + 32 * PACK / 32,
            Self::Q8_0 => 8 * PACK + 16 * PACK / 32,
            Self::Packed(bits) => bits.into(),
        }
    }

    /// Whether it is of stored values only, which are widened for arithmetic.
    pub fn is_packed(self) -> bool {
        matches!(self, Self::Int4 | Self::Q4_0 | Self::Q4_1 | Self::Q8_0 | Self::Packed(_))
    }

    /// The type of a computed value that comes from one of this type.
    pub fn computed(self) -> Self {
        if self.is_packed() { Self::Int8 } else { self }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Bf16 | Self::Fp16 | Self::Fp32)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMES.iter().find(|(dtype, _)| dtype == self) {
            Some((_, name)) => f.pad(name),
            None => f.pad(&format!("{}-bit", self.bits())),
        }
    }
}

impl FromStr for DType {
    /// The choices, for a message.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let letters = |word: &str| word.replace(['_', '-'], "");
        let named = NAMES.iter().find(|(_, name)| letters(name) == letters(&text)).map(|&(dtype, _)| dtype);
        let sized = || Self::packed(text.strip_suffix("-bit")?.parse().ok()?);
        let choices = || format!("one of {}, or a size such as 4.25-bit", NAMES.map(|(_, name)| name).join(", "));
        named.or_else(sized).ok_or_else(choices)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As in the `gguf` package's table: 18, 20 and 34 bytes for 32 values, and 210 for 256 of Q6_K.
    #[test]
    fn packed_types_count_their_scales() {
        assert_eq!([DType::Q4_0, DType::Q4_1, DType::Q8_0, DType::Int4].map(|it| it.bytes_of(32)), [18, 20, 34, 16]);
        assert_eq!(DType::packed(6.5625).unwrap().bytes_of(256), 210);
    }

    #[test]
    fn every_type_reads_back_from_its_name() {
        for dtype in NAMES.map(|(dtype, _)| dtype).into_iter().chain([DType::Packed(1185)]) {
            assert_eq!(dtype.to_string().to_uppercase().parse(), Ok(dtype));
        }
        assert!(["0-bit", "nan-bit", "33-bit", "q5"].iter().all(|text| text.parse::<DType>().is_err()));
    }
}
