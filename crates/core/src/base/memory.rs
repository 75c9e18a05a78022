//! How filters get, hold and reach their memory.

use super::refusal::{Limit, Refusal};

/// Arrays up to this size are probed without prefetching. Several of them fit in a level 2 cache,
/// where the extra pass costs more than it hides.
pub const CACHED_BYTES: usize = 256 << 10;

/// Decides whether a filter may take more memory.
pub trait Budget {
    /// Asks for `extra` bytes on top of the `held` that the filter has.
    fn admit(&self, held: u64, extra: u64) -> Result<(), Refusal>;

    /// Asks for one more layer in a native cuckoo filter that has `layers`.
    fn admit_cuckoo_layer(&self, _layers: usize) -> Result<(), Refusal> {
        Ok(())
    }

    /// Tells that `source` is about to be copied or merged into the start of `target`, which is the
    /// rest of an array. A store can get the pages ready, and must leave their bytes as they are.
    fn before_copy(&self, _target: &mut [u8], _source: &[u8]) {}
}

/// The budget that leaves every decision to the allocator.
pub struct Unlimited;

impl Budget for Unlimited {
    fn admit(&self, _held: u64, _extra: u64) -> Result<(), Refusal> {
        Ok(())
    }
}

/// A value whose allocations can be counted, and moved to undo fragmentation.
pub trait Footprint {
    /// Shows `meter` each allocation that the value owns.
    fn measure(&self, meter: &mut impl Meter);

    /// Lets `relocator` move each allocation that can be moved.
    fn relocate(&mut self, relocator: &mut impl Relocator);
}

/// Counts allocations.
pub trait Meter {
    /// One allocation. It comes as its box, because an allocator may be asked for its true size.
    #[allow(clippy::borrowed_box)]
    fn block<T: ?Sized>(&mut self, block: &Box<T>);

    /// Memory inside a library's container.
    fn opaque(&mut self, bytes: u64);
}

/// Moves allocations, and keeps their contents.
pub trait Relocator {
    /// The allocation of one value.
    fn one<T>(&mut self, block: &mut Box<T>);

    /// The allocation of a slice.
    fn many<T>(&mut self, block: &mut Box<[T]>);
}

/// One more array of zeros for a filter that has `held` bytes, if the budget admits it.
pub fn claim(budget: &dyn Budget, held: u64, bytes: u64) -> Result<Box<[u8]>, Refusal> {
    budget.admit(held, bytes)?;
    zeroed(bytes)
}

/// Its pages have not been touched.
pub fn zeroed(bytes: u64) -> Result<Box<[u8]>, Refusal> {
    let array = usize::try_from(bytes).ok();
    let array = array.and_then(|len| bytemuck::try_zeroed_slice_box(len).ok());
    let limit = Limit::Machine;
    array.ok_or(Refusal::Memory { bytes, limit })
}

/// Changes the length of a list that keeps no spare room.
pub fn edit<T>(list: &mut Box<[T]>, additional: usize, change: impl FnOnce(&mut Vec<T>)) {
    let mut vec = std::mem::take(list).into_vec();
    vec.reserve_exact(additional);
    change(&mut vec);
    *list = vec.into_boxed_slice();
}

/// Starts to fetch the cache line that holds `array[offset]`.
#[inline(always)]
pub fn prefetch(array: &[u8], offset: usize) {
    let address = array.as_ptr().wrapping_add(offset);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch cannot fault, whatever the address, and every x86-64 CPU has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch cannot fault, whatever the address, and changes no register.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
