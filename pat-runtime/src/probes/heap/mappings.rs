//! The anonymous mappings that are live. All are recorded, and any part of one can be unmapped.
//!
//! Libraries map far more than they use: OpenBLAS takes 128 MiB for each thread as it starts. So
//! such a reserve counts only with the pages that are resident, which are looked at now and then.

use std::collections::BTreeMap;
use std::ops::Range;

use super::sites::{Blocks, Site, Sites};
use crate::os::{self, clock::cpu_ticks};

/// Between two rounds of looks, the program runs this many times as long as the last one took.
const COOLDOWN_FACTOR: u64 = 400;
/// The mappings of one round. The next goes on from there.
const ROUND_MAPPINGS: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub(super) site: &'static Site,
    pub(super) is_reserve: bool,
}

#[derive(Clone, Copy)]
struct Mapping {
    end: usize,
    owner: Owner,
    /// The bytes that its site has for it.
    counted: u64,
}

#[derive(Default)]
pub(super) struct Mappings {
    by_start: BTreeMap<usize, Mapping>,
    /// The start of the newest reserve, which is the likeliest to have grown.
    newest: usize,
    /// Where the next round begins, and the tick before which it does not.
    next_start: usize,
    cooldown_until: u64,
}

impl Mappings {
    /// Adds a mapping at addresses that are free. Unless it `is_new`, it was there before.
    pub(super) fn add(
        &mut self,
        sites: &mut Sites,
        range: Range<usize>,
        owner: Owner,
        is_new: bool,
    ) {
        self.look_at(sites, self.newest);
        let counted = if !owner.is_reserve {
            range.len() as u64
        } else if is_new {
            0
        } else {
            resident_bytes(range.clone()).unwrap_or(0)
        };
        if is_new {
            sites.add_allocated(owner.site, Blocks::exactly(counted, 1));
        }
        if owner.is_reserve {
            self.newest = range.start;
        }
        self.insert(sites, range, owner, counted);
    }

    fn insert(&mut self, sites: &mut Sites, range: Range<usize>, owner: Owner, counted: u64) {
        let blocks = Blocks::exactly(counted, 1);
        sites.change(owner.site, blocks, blocks);
        let mapping = Mapping {
            end: range.end,
            owner,
            counted,
        };
        self.by_start.insert(range.start, mapping);
    }

    /// Removes all that lies in `range`, and returns the owner of its lowest part. If the pages
    /// `are_still_there`, a reserve gets a last look.
    pub(super) fn remove(
        &mut self,
        sites: &mut Sites,
        range: Range<usize>,
        are_still_there: bool,
    ) -> Option<Owner> {
        let mut lowest = None;
        while let Some((&start, &Mapping { end, .. })) =
            self.by_start.range(..range.end).next_back()
            && end > range.start
            && !range.is_empty()
        {
            if are_still_there && range.start <= start && end <= range.end {
                self.look_at(sites, start);
            }
            let Some(Mapping { owner, counted, .. }) = self.take(sites, start) else {
                continue;
            };
            for rest in [start..range.start, range.end..end] {
                if !rest.is_empty() {
                    let share = u128::from(counted) * rest.len() as u128 / (end - start) as u128;
                    self.insert(sites, rest, owner, share as u64);
                }
            }
            lowest = Some(owner);
        }
        lowest
    }

    fn take(&mut self, sites: &mut Sites, start: usize) -> Option<Mapping> {
        let mapping = self.by_start.remove(&start)?;
        let blocks = Blocks::exactly(mapping.counted, 1).negated();
        sites.change(mapping.owner.site, blocks, blocks);
        Some(mapping)
    }

    /// Looks at some reserves, unless that was done too recently.
    #[inline]
    pub(super) fn look_if_due(&mut self, sites: &mut Sites, now: u64) {
        if now >= self.cooldown_until && self.newest != 0 {
            self.look(sites, ROUND_MAPPINGS);
            let end = cpu_ticks();
            self.cooldown_until = end + COOLDOWN_FACTOR * end.saturating_sub(now);
        }
    }

    /// Looks at the newest reserve, and at those among the next `count` mappings. It allocates
    /// nothing.
    pub(super) fn look(&mut self, sites: &mut Sites, count: usize) {
        self.look_at(sites, self.newest);
        for _ in 0..count.min(self.by_start.len()) {
            let next = self.by_start.range(self.next_start..).next();
            let Some((&start, _)) = next.or(self.by_start.first_key_value()) else {
                return;
            };
            self.next_start = start + 1;
            self.look_at(sites, start);
        }
    }

    fn look_at(&mut self, sites: &mut Sites, start: usize) {
        let Some(mapping) = self.by_start.get_mut(&start) else {
            return;
        };
        if !mapping.owner.is_reserve {
            return;
        }
        // If the pages are gone, they were unmapped in a way that no wrapper saw.
        let resident = resident_bytes(start..mapping.end).unwrap_or(0);
        let growth = resident.saturating_sub(mapping.counted);
        sites.add_allocated(mapping.owner.site, Blocks::exactly(growth, 0));
        let change = Blocks::exactly(resident.wrapping_sub(mapping.counted), 0);
        sites.change(mapping.owner.site, change, change);
        mapping.counted = resident;
    }
}

/// Of a very large mapping, only evenly spaced parts are looked at.
fn resident_bytes(range: Range<usize>) -> Option<u64> {
    const PART_PAGES: usize = 512;
    const MAX_PARTS: usize = 256;
    let page_bytes = os::page_bytes();
    let pages = range.len() / page_bytes;
    let (mut flags, mut seen, mut resident) = ([0_u8; PART_PAGES], 0, 0);
    for first in (0..pages).step_by(PART_PAGES.max(pages.div_ceil(MAX_PARTS))) {
        let flags = &mut flags[..PART_PAGES.min(pages - first)];
        let start = std::ptr::with_exposed_provenance_mut(range.start + first * page_bytes);
        // SAFETY: the kernel checks the addresses, and writes one byte for each page.
        if unsafe { libc::mincore(start, flags.len() * page_bytes, flags.as_mut_ptr()) } != 0 {
            return None;
        }
        seen += flags.len();
        resident += flags.iter().filter(|&flag| flag & 1 == 1).count();
    }
    Some((range.len() as u128 * resident as u128 / seen.max(1) as u128) as u64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::sites::{Call, Callers, Place, Published};
    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

        /// A step maps addresses for one of two sites, over whatever is there, or unmaps them.
        #[test]
        fn each_address_counts_for_the_site_that_mapped_it_last(
            steps in prop::collection::vec((1..40_usize, 1..20_usize, 0..3_usize), 0..40),
        ) {
            let mut sites = Sites::new(Box::leak(Box::new(Published::new())), || 0);
            let owners = [0, 1].map(|frame| {
                let place = Place { call: Call::Mapping, node: None, callers: Callers::Stack(frame) };
                Owner { site: sites.at(place).unwrap(), is_reserve: false }
            });
            let (mut mappings, mut expected) = (Mappings::default(), [owners.len(); 60]);
            for (start, len, owner) in steps {
                mappings.remove(&mut sites, start..start + len, true);
                if let Some(&owner) = owners.get(owner) {
                    mappings.add(&mut sites, start..start + len, owner, true);
                }
                expected[start..start + len].fill(owner);
            }
            for (index, owner) in owners.iter().enumerate() {
                let bytes = expected.iter().filter(|&&other| other == index).count();
                prop_assert_eq!(owner.site.amounts(0)[2].bytes, bytes as u64);
            }
        }
    }
}
