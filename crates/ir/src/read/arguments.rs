//! The model options as users type them: on the command line, in a cases file or in a sweep.

use crate::limits::MAX_TOKENS;
use crate::read::Phase;
use crate::{DType, Shape};

/// `1x3x224x224`, with `x`, `X`, `×`, `*` or commas between the sizes, in brackets or not.
fn parse_shape(text: &str) -> Result<Shape, String> {
    let sizes = text.trim().trim_start_matches(['(', '[']).trim_end_matches([')', ']']);
    let sizes: Option<Vec<u64>> = sizes.split(['x', 'X', '×', '*', ',']).map(positive).collect();
    sizes.map(Shape).ok_or_else(|| format!("'{text}' is not a shape; write sizes from 1 up, such as 1x3x224x224"))
}

/// `[NAME=]1x3x224x224`
pub fn parse_input_shape(text: &str) -> Result<(Option<String>, Shape), String> {
    match text.rsplit_once('=') {
        Some((name, shape)) => Ok((Some(name.trim().into()), parse_shape(shape)?)),
        None => Ok((None, parse_shape(text)?)),
    }
}

/// `NAME=N`
pub fn parse_dim(text: &str) -> Result<(String, u64), String> {
    let dim = text.rsplit_once('=').and_then(|(name, size)| Some((name.trim().into(), size.trim().parse().ok()?)));
    dim.ok_or_else(|| format!("'{text}' is not NAME=N with N a whole number, such as sequence=128"))
}

/// A type to simulate in, by its usual names and in any letter case.
pub fn parse_dtype(text: &str) -> Result<DType, String> {
    match text.trim().to_lowercase().as_str() {
        "int8" | "uint8" => Ok(DType::Int8),
        "int16" => Ok(DType::Int16),
        "bf16" | "bfloat16" => Ok(DType::Bf16),
        "fp16" | "float16" => Ok(DType::Fp16),
        "fp32" | "float32" => Ok(DType::Fp32),
        _ => Err(format!("'{text}' is not one of int8, int16, bf16, fp16 and fp32")),
    }
}

/// A type to store weights, keys or values in: one to simulate in, or a packed one.
pub fn parse_stored_dtype(text: &str) -> Result<DType, String> {
    let packed = || text.parse().ok().filter(|dtype: &DType| dtype.is_packed());
    parse_dtype(text).ok().or_else(packed).ok_or_else(|| {
        format!(
            "'{text}' is not one of int4, q4_0, q4_1, q8_0, int8, int16, bf16, fp16 and fp32, or a size such as 2.5-bit"
        )
    })
}

/// A count of tokens, or of texts in a batch.
pub fn parse_tokens(text: &str) -> Result<u64, String> {
    positive(text)
        .filter(|&count| count <= MAX_TOKENS)
        .ok_or_else(|| format!("'{text}' is not a whole number from 1 to {MAX_TOKENS}"))
}

pub fn parse_phase(text: &str) -> Result<Phase, String> {
    text.trim().parse().map_err(|_| format!("'{text}' is not prefill or decode"))
}

fn positive(text: &str) -> Option<u64> {
    text.trim().parse().ok().filter(|&size| size > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_read_as_people_type_them() {
        for text in ["1x3x8", "1X3X8", "1×3×8", "1,3,8", "(1, 3, 8)", " [1,3,8] "] {
            assert_eq!(parse_input_shape(text), Ok((None, [1, 3, 8].into())), "{text}");
        }
        assert_eq!(parse_input_shape("a=b:0=1x2"), Ok((Some("a=b:0".into()), [1, 2].into())));
        for text in ["", "1x0x3", "1x-3", "1xx3", "1x3.5", "image="] {
            assert!(parse_input_shape(text).is_err(), "{text}");
        }
    }

    #[test]
    fn dims_and_types() {
        assert_eq!(parse_dim("n = 4"), Ok(("n".into(), 4)));
        assert_eq!(parse_dtype("Float16"), Ok(DType::Fp16));
        assert!(parse_dim("n=-1").is_err() && parse_dtype("int32").is_err());
    }
}
