//! The header of a GGUF file: its keys, and the size and type of each tensor.

use bytes::{Buf, TryGetError};
use serde_json::{Map, Value};

use crate::DType;
use crate::limits::{MAX_NESTING, MAX_NODES, MAX_RANK};
use crate::read::{ReadError, ReadResult};
use crate::tensor::product;

pub const MAGIC: &[u8] = b"GGUF";

pub struct Header {
    /// An array is `[length]`, since none matters but for that.
    pub keys: Map<String, Value>,
    pub tensors: Vec<Tensor>,
}

pub struct Tensor {
    pub name: String,
    /// The innermost first.
    pub sizes: Vec<u64>,
    pub dtype: DType,
}

impl Tensor {
    pub fn elements(&self) -> u64 {
        product(&self.sizes)
    }
}

fn damaged(cause: impl std::fmt::Display) -> ReadError {
    ReadError::new(format!("the header of this GGUF file is truncated or damaged ({cause})"))
        .remedy("download it again; the weights after the header are not needed")
}

impl From<TryGetError> for ReadError {
    fn from(_: TryGetError) -> Self {
        damaged("it ends too soon")
    }
}

impl Header {
    pub fn parse(file: &[u8]) -> ReadResult<Self> {
        let rest = &mut &file[MAGIC.len()..];
        let version = rest.try_get_u32_le()?;
        if !(2..=3).contains(&version) {
            return Err(ReadError::new(format!("this is version {version} of GGUF, or a big-endian file"))
                .remedy("npusim reads little-endian files of versions 2 and 3; convert the model again"));
        }
        let [tensors, keys] = [rest.try_get_u64_le()?, rest.try_get_u64_le()?];
        if tensors.max(keys) > MAX_NODES as u64 {
            return Err(damaged(format!("{tensors} tensors and {keys} keys; the limit of each is {MAX_NODES}")));
        }
        let key =
            |_| Ok((text(rest)?, rest.try_get_u32_le().map_err(Into::into).and_then(|kind| value(rest, kind, 0))?));
        let keys = (0..keys).map(key).collect::<ReadResult<_>>()?;
        Ok(Self { keys, tensors: (0..tensors).map(|_| tensor(rest)).collect::<ReadResult<_>>()? })
    }
}

fn string<'a>(rest: &mut &'a [u8]) -> ReadResult<&'a [u8]> {
    let length = rest.try_get_u64_le()?;
    take(rest, length)
}

fn take<'a>(rest: &mut &'a [u8], bytes: u64) -> ReadResult<&'a [u8]> {
    usize::try_from(bytes).ok().and_then(|bytes| rest.split_off(..bytes)).ok_or_else(|| damaged("it ends too soon"))
}

/// Names are short, and the long texts, such as a chat template, do not matter.
fn text(rest: &mut &[u8]) -> ReadResult<String> {
    const KEPT_BYTES: usize = 256;
    string(rest).map(|bytes| String::from_utf8_lossy(&bytes[..bytes.len().min(KEPT_BYTES)]).into_owned())
}

const STRING: u32 = 8;
const ARRAY: u32 = 9;
/// By kind of value; 0 for a string and an array.
const VALUE_BYTES: [u64; 13] = [1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8];

fn value(rest: &mut &[u8], kind: u32, depth: usize) -> ReadResult<Value> {
    let bytes_of =
        |kind: u32| VALUE_BYTES.get(kind as usize).copied().ok_or_else(|| damaged(format!("a value of kind {kind}")));
    Ok(match kind {
        STRING => text(rest)?.into(),
        ARRAY if depth >= MAX_NESTING => return Err(damaged(format!("arrays nested past the limit of {MAX_NESTING}"))),
        ARRAY => {
            let (kind, length) = (rest.try_get_u32_le()?, rest.try_get_u64_le()?);
            match kind {
                STRING => (0..length).try_for_each(|_| string(rest).map(drop))?,
                ARRAY => (0..length).try_for_each(|_| value(rest, kind, depth + 1).map(drop))?,
                _ => _ = take(rest, length.saturating_mul(bytes_of(kind)?))?,
            }
            [length].into()
        }
        6 => rest.try_get_f32_le()?.into(),
        7 => (rest.try_get_u8()? != 0).into(),
        12 => rest.try_get_f64_le()?.into(),
        1 | 3 | 5 | 11 => rest.try_get_int_le(bytes_of(kind)? as usize)?.into(),
        _ => rest.try_get_uint_le(bytes_of(kind)? as usize)?.into(),
    })
}

fn tensor(rest: &mut &[u8]) -> ReadResult<Tensor> {
    let (name, rank) = (text(rest)?, rest.try_get_u32_le()?);
    if rank as usize > MAX_RANK {
        return Err(damaged(format!("tensor '{name}' has {rank} axes")));
    }
    let sizes = (0..rank).map(|_| rest.try_get_u64_le()).collect::<Result<_, _>>()?;
    let (kind, _offset) = (rest.try_get_u32_le()?, rest.try_get_u64_le()?);
    let dtype = dtype(kind).ok_or_else(|| {
        ReadError::new(format!("tensor '{name}' is of type {kind}, which npusim does not know"))
            .remedy("give the model's config.json, with --weight-dtype")
    })?;
    Ok(Tensor { name, sizes, dtype })
}

/// By ggml's number for it.
fn dtype(kind: u32) -> Option<DType> {
    let (values, bytes): (u16, u16) = match kind {
        0 => return Some(DType::Fp32),
        1 => return Some(DType::Fp16),
        2 => return Some(DType::Q4_0),
        3 => return Some(DType::Q4_1),
        8 => return Some(DType::Q8_0),
        30 => return Some(DType::Bf16),
        6 => (32, 22),    // Q5_0
        7 => (32, 24),    // Q5_1
        10 => (256, 84),  // Q2_K
        11 => (256, 110), // Q3_K
        12 => (256, 144), // Q4_K
        13 => (256, 176), // Q5_K
        14 => (256, 210), // Q6_K
        16 => (256, 66),  // IQ2_XXS
        17 => (256, 74),  // IQ2_XS
        18 => (256, 98),  // IQ3_XXS
        19 => (256, 50),  // IQ1_S
        20 => (32, 18),   // IQ4_NL
        21 => (256, 110), // IQ3_S
        22 => (256, 82),  // IQ2_S
        23 => (256, 136), // IQ4_XS
        29 => (256, 56),  // IQ1_M
        34 => (256, 54),  // TQ1_0
        35 => (256, 66),  // TQ2_0
        39 => (32, 17),   // MXFP4
        40 => (64, 36),   // NVFP4
        41 => (128, 18),  // Q1_0
        _ => return None,
    };
    DType::packed(8.0 * f64::from(bytes) / f64::from(values))
}
