//! Reads flatbuffer fields by slot number. The `flatbuffers` verifier checks each access, so no generated code is needed.

use std::cell::Cell;

use flatbuffers::{InvalidFlatbuffer, Vector, Verifiable, Verifier, VerifierOptions, field_index_to_field_offset};

use crate::read::{ReadError, ReadResult};

/// Weights are never copied, so this covers names, shapes and wiring alone.
const MAX_COPIED_BYTES: usize = 64 << 20;
/// A loop reads its options again at each turn.
const MIN_COPIED_BYTES: usize = 8 << 20;

pub(super) fn corrupt(cause: impl std::fmt::Display) -> ReadError {
    ReadError::new(format!("the TFLite file is corrupt or cut short: {cause}"))
        .remedy("supply the whole .tflite file: copy or export it again, or give the model that it was converted from")
}

pub(super) struct Flatbuffer<'a> {
    bytes: &'a [u8],
    /// Tables may share one long vector, so a small file could otherwise ask for endless copies.
    copy_budget_bytes: Cell<usize>,
}

impl<'a> Flatbuffer<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            copy_budget_bytes: Cell::new(bytes.len().saturating_mul(8).clamp(MIN_COPIED_BYTES, MAX_COPIED_BYTES)),
        }
    }

    pub fn root(&'a self) -> ReadResult<Table<'a>> {
        Ok(Table { file: self, position: Some(self.follow(0)?) })
    }

    /// Bytes that lie after the flatbuffer proper, as the buffers of a large model do.
    pub fn range(&self, offset: u64, size: u64) -> ReadResult<&'a [u8]> {
        let range = offset as usize..offset.saturating_add(size) as usize;
        self.bytes.get(range).ok_or_else(|| corrupt("a buffer lies past the end"))
    }

    fn verify<T>(&self, access: impl FnOnce(&mut Verifier) -> Result<T, InvalidFlatbuffer>) -> ReadResult<T> {
        access(&mut Verifier::new(&VerifierOptions::default(), self.bytes))
            .map_err(|_| corrupt("an offset in it points to no valid data"))
    }

    fn follow(&self, position: usize) -> ReadResult<usize> {
        Ok(position + self.verify(|verifier| verifier.get_uoffset(position))? as usize)
    }

    fn charge(&self, bytes: usize) -> ReadResult<()> {
        let left = self.copy_budget_bytes.get().checked_sub(bytes);
        self.copy_budget_bytes.set(left.ok_or_else(|| corrupt("its names and shapes are implausibly large"))?);
        Ok(())
    }
}

/// A table that may be absent, in which case every field has its default.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    file: &'a Flatbuffer<'a>,
    position: Option<usize>,
}

impl<'a> Table<'a> {
    pub fn byte(&self, slot: u16) -> ReadResult<u8> {
        self.byte_or(slot, 0)
    }

    pub fn byte_or(&self, slot: u16, default: u8) -> ReadResult<u8> {
        Ok(self.scalar(slot)?.map_or(default, u8::from_le_bytes))
    }

    pub fn flag(&self, slot: u16) -> ReadResult<bool> {
        Ok(self.byte(slot)? != 0)
    }

    pub fn int(&self, slot: u16, default: i32) -> ReadResult<i64> {
        Ok(self.scalar(slot)?.map_or(default, i32::from_le_bytes).into())
    }

    pub fn long(&self, slot: u16) -> ReadResult<u64> {
        Ok(self.scalar(slot)?.map_or(0, u64::from_le_bytes))
    }

    pub fn bytes(&self, slot: u16) -> ReadResult<&'a [u8]> {
        Ok(&self.file.bytes[self.vector::<u8>(slot)?])
    }

    pub fn string(&self, slot: u16) -> ReadResult<String> {
        let bytes = self.bytes(slot)?;
        self.file.charge(bytes.len())?;
        Ok(encoding_rs::UTF_8.decode_without_bom_handling(bytes).0.into_owned())
    }

    pub fn ints(&self, slot: u16) -> ReadResult<Vec<i64>> {
        let bytes = &self.file.bytes[self.vector::<i32>(slot)?];
        self.file.charge(bytes.len())?;
        Ok(bytes.as_chunks().0.iter().map(|&chunk| i32::from_le_bytes(chunk).into()).collect())
    }

    pub fn table(&self, slot: u16) -> ReadResult<Self> {
        Ok(Self { position: self.target(slot)?, ..*self })
    }

    pub fn tables(&self, slot: u16) -> ReadResult<impl ExactSizeIterator<Item = ReadResult<Self>> + use<'a>> {
        let file = self.file;
        let offsets = self.vector::<u32>(slot)?.step_by(size_of::<u32>());
        Ok(offsets.map(move |offset| Ok(Self { file, position: Some(file.follow(offset)?) })))
    }

    fn field(&self, slot: u16) -> ReadResult<Option<usize>> {
        let Some(position) = self.position else { return Ok(None) };
        self.file.verify(|verifier| verifier.visit_table(position)?.deref(field_index_to_field_offset(slot)))
    }

    fn scalar<const N: usize>(&self, slot: u16) -> ReadResult<Option<[u8; N]>> {
        let Some(position) = self.field(slot)? else { return Ok(None) };
        self.file.verify(|verifier| verifier.range_in_buffer(position, N))?;
        Ok(self.file.bytes[position..].first_chunk().copied())
    }

    fn target(&self, slot: u16) -> ReadResult<Option<usize>> {
        self.field(slot)?.map(|position| self.file.follow(position)).transpose()
    }

    /// Where the items of a vector lie.
    fn vector<T: 'a>(&self, slot: u16) -> ReadResult<std::ops::Range<usize>>
    where
        Vector<'a, T>: Verifiable,
    {
        let Some(position) = self.target(slot)? else { return Ok(0..0) };
        let length = self.file.verify(|verifier| {
            Vector::<T>::run_verifier(verifier, position)?;
            verifier.get_uoffset(position)
        })?;
        let start = position + size_of::<u32>();
        Ok(start..start + length as usize * size_of::<T>())
    }
}
