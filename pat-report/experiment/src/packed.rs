//! Compresses lists of numbers that are much alike from rank to rank.
//!
//! Each number is kept as its difference from a shared base, in as few bytes as the lists so far
//! needed. One that is the same in all lists takes none. Any number can be read without the others.

use std::sync::Arc;

use pat_parallel::codec::shared;
use serde::{Deserialize, Serialize};

/// How the number at one index of the lists is stored: as `value - base`, in the bytes of `mask` at
/// `offset`.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Field {
    base: u64,
    mask: u64,
    offset: u32,
}

impl Field {
    #[inline(always)]
    fn read(self, bytes: &[u8]) -> u64 {
        let word = bytes[self.offset as usize..][..8].try_into();
        let word = u64::from_le_bytes(word.expect("eight bytes"));
        self.base.wrapping_add(word & self.mask)
    }

    fn fits(self, value: u64) -> bool {
        value.wrapping_sub(self.base) <= self.mask
    }

    /// A field around the same middle, with room for twice the distance to `value`.
    fn widened_for(self, value: u64) -> Self {
        let middle = self.base.wrapping_add(self.mask / 2);
        let distance = (value.wrapping_sub(middle) as i64).unsigned_abs();
        let bytes = (66 - distance.leading_zeros()).div_ceil(8).min(8);
        let mask = u64::MAX >> (64 - 8 * bytes);
        Self {
            base: middle.wrapping_sub(mask / 2),
            mask,
            ..self
        }
    }
}

/// Packs lists that resemble each other. Its fields only ever widen, so it soon stops changing.
#[derive(Default)]
pub struct Packer {
    fields: Arc<[Field]>,
}

impl Packer {
    pub(crate) fn pack(&mut self, values: &[u64]) -> Packed {
        let mut pairs = self.fields.iter().zip(values);
        if values.len() > self.fields.len() || !pairs.all(|(field, &value)| field.fits(value)) {
            self.make_room(values);
        }
        let fields = &self.fields[..values.len()];
        // Every field is read and written as eight bytes.
        let mut bytes = vec![0; fields.last().map_or(0, |last| last.offset as usize + 8)];
        for (field, value) in fields.iter().zip(values) {
            bytes[field.offset as usize..][..8]
                .copy_from_slice(&value.wrapping_sub(field.base).to_le_bytes());
        }
        Packed {
            fields: self.fields.clone(),
            bytes: bytes.into(),
        }
    }

    fn make_room(&mut self, values: &[u64]) {
        let new = values.iter().skip(self.fields.len()).map(|&base| Field {
            base,
            mask: 0,
            offset: 0,
        });
        let mut offset = 0;
        let fields = self.fields.iter().copied().chain(new).enumerate();
        let fields = fields.map(|(index, mut field)| {
            if let Some(&value) = values.get(index)
                && !field.fits(value)
            {
                field = field.widened_for(value);
            }
            field.offset = offset;
            offset += field.mask.count_ones() / 8;
            field
        });
        self.fields = fields.collect();
    }
}

/// One list, with the fields that its [`Packer`] had at the time.
#[derive(Serialize, Deserialize)]
pub(crate) struct Packed {
    #[serde(with = "shared")]
    fields: Arc<[Field]>,
    bytes: Box<[u8]>,
}

impl Packed {
    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> u64 {
        self.fields[index].read(&self.bytes)
    }

    /// The first two numbers of each of the first `count` rows of `LEN` numbers.
    #[inline(always)]
    pub(crate) fn pairs<const LEN: usize>(&self, count: usize) -> impl Iterator<Item = [u64; 2]> {
        let (rows, _) = self.fields[..LEN * count].as_chunks::<LEN>();
        let pair = |row: &[Field; LEN]| [row[0].read(&self.bytes), row[1].read(&self.bytes)];
        rows.iter().map(pair)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_list_reads_back(
            lists in prop::collection::vec(prop::collection::vec(
                (any::<i64>(), 0..64_u32).prop_map(|(bits, shift)| (bits >> shift) as u64), 0..8), 1..20),
        ) {
            let mut packer = Packer::default();
            let packed: Vec<_> = lists.iter().map(|list| packer.pack(list)).collect();
            for (list, packed) in lists.iter().zip(packed) {
                prop_assert!((0..list.len()).map(|index| packed.get(index)).eq(list.iter().copied()));
            }
        }
    }

    #[test]
    fn only_differences_take_room() {
        let (mut packer, mut values) = (Packer::default(), [1 << 50; 1000]);
        packer.pack(&values);
        values[7] -= 1000;
        assert_eq!(packer.pack(&values).bytes.len(), 2 + 8);
    }
}
