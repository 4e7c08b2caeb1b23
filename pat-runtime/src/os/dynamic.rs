//! The dynamic symbols and relocations of an object in memory, as the ELF gABI lays them out.

use std::ffi::{CStr, c_char};
use std::slice;

use libc::{Elf64_Rela, Elf64_Sym};

use super::loader::Opened;

const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_SONAME: usize = 14;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const STB_WEAK: u8 = 2;

impl Opened<'_> {
    /// The name that the linker gave the object.
    pub(crate) fn soname(&self) -> Option<&CStr> {
        self.string(self.value(DT_SONAME)?)
    }

    /// Makes the loader pass over the exports that `is_withdrawn` picks.
    pub(crate) fn withdraw_exports(&self, is_withdrawn: impl Fn(&CStr) -> bool) -> Option<()> {
        let exports = self
            .exported_symbols()?
            .filter_map(|index| self.symbol_at(index));
        let withdrawn = exports.filter(|(_, name)| is_withdrawn(name));
        // SAFETY: each pointer is to an entry of the table.
        let values = withdrawn.map(|(symbol, _)| unsafe { (&raw mut (*symbol).st_value).cast() });
        // SAFETY: the loader takes a symbol whose value is 0 for undefined.
        unsafe { self.write_zeros(values.collect()) };
        Some(())
    }

    /// Turns weak imports to null, as if they had not been found. `is_cleared` gets the name, and the
    /// address that it was bound to.
    pub(crate) fn clear_weak_imports(
        &self,
        is_cleared: impl Fn(&CStr, usize) -> bool,
    ) -> Option<()> {
        let len = self.value(DT_RELASZ)? / size_of::<Elf64_Rela>();
        // SAFETY: the object stays loaded, and this is its table.
        let relocations =
            unsafe { slice::from_raw_parts(self.address::<Elf64_Rela>(DT_RELA)?, len) };
        let slots = relocations.iter().filter_map(|relocation| {
            let index = Some((relocation.r_info >> 32) as usize).filter(|&index| index > 0)?;
            let (symbol, name) = self.symbol_at(index)?;
            let slot = (self.object.bias + relocation.r_offset as usize) as *mut usize;
            // SAFETY: `symbol` is an entry of the table, and a relocation's slot lies in the object.
            let is_it = unsafe {
                (*symbol).st_info >> 4 == STB_WEAK
                    && (*symbol).st_shndx == 0
                    && slot.is_aligned()
                    && is_cleared(name, *slot)
            };
            is_it.then_some(slot)
        });
        // SAFETY: code that imports weakly expects null.
        unsafe { self.write_zeros(slots.collect()) };
        Some(())
    }

    fn value(&self, tag: usize) -> Option<usize> {
        self.object
            .dynamic
            .iter()
            .find(|entry| entry[0] == tag)
            .map(|entry| entry[1])
    }

    /// glibc has relocated the entry in place on some architectures.
    fn address<T>(&self, tag: usize) -> Option<*mut T> {
        let value = self.value(tag)?;
        let candidates = [value, value.wrapping_add(self.object.bias)];
        candidates
            .into_iter()
            .find(|&it| self.object.contains(it))
            .map(|it| it as *mut T)
    }

    fn string(&self, offset: usize) -> Option<&CStr> {
        // SAFETY: the offset is from the object's own tables, and it stays loaded.
        Some(unsafe { CStr::from_ptr(self.address::<c_char>(DT_STRTAB)?.add(offset)) })
    }

    fn symbol_at(&self, index: usize) -> Option<(*mut Elf64_Sym, &CStr)> {
        let symbol = self.address::<Elf64_Sym>(DT_SYMTAB)?.wrapping_add(index);
        // SAFETY: the index is from the object's own tables, and it stays loaded.
        Some((symbol, self.string(unsafe { (*symbol).st_name } as usize)?))
    }

    /// The hash table has a header, a Bloom filter, buckets and chains. The last chain ends the symbols.
    fn exported_symbols(&self) -> Option<std::ops::Range<usize>> {
        let table = self.address::<u32>(DT_GNU_HASH)?;
        // SAFETY: each place that is read below lies in the table.
        let word = |at: usize| unsafe { *table.add(at) } as usize;
        let (first, buckets) = (word(1), 4 + 2 * word(2));
        let chains = buckets + word(0);
        let last_chain = (buckets..chains)
            .map(word)
            .max()
            .filter(|&start| start >= first)?;
        let last = (last_chain..).find(|index| word(chains + index - first) & 1 == 1)?;
        Some(first..last + 1)
    }

    /// # Safety
    /// The words must lie in this object, and zero must be harmless in each.
    unsafe fn write_zeros(&self, mut words: Vec<*mut usize>) {
        // SAFETY: it has no preconditions.
        let page_size = unsafe { libc::getauxval(libc::AT_PAGESZ) } as usize;
        words.sort();
        for in_one_page in words.chunk_by(|a, b| a.addr() / page_size == b.addr() / page_size) {
            let page = in_one_page[0].map_addr(|address| address / page_size * page_size);
            let before = self.object.protection(in_one_page[0].addr(), page_size);
            // SAFETY: the page loses no right at any time; the rest is the caller's promise.
            unsafe {
                if libc::mprotect(page.cast(), page_size, before | libc::PROT_WRITE) == 0 {
                    in_one_page.iter().for_each(|word| word.write_volatile(0));
                    libc::mprotect(page.cast(), page_size, before);
                }
            }
        }
    }
}
