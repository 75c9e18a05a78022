//! Moves busy large filters into huge pages, one page at a time.
//!
//! A large filter is read at random, so with small pages nearly every probe also misses the TLB.
//! But if a new layer asked for huge pages, its first batch would wait for all of them to be
//! cleared, and a nearly empty filter would be resident.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::host::{self, HUGE_PAGE_BYTES};
use crate::settings;

/// A step on a page that is huge already takes a few microseconds, and these items over 500.
const ITEMS_PER_STEP: u64 = 1 << 16;

/// Clearing and filling a huge page takes well under a millisecond. Pages that take this long
/// have to wait for the system to reclaim or compact memory, and so would the next.
const SLOW: Duration = Duration::from_millis(5);

/// After slow pages, none is asked for during this many times as long as the last one took.
const REST_FACTOR: u32 = 1000;

type Page = [u8; HUGE_PAGE_BYTES];

/// Keeps a system that is short of huge pages from taking over a thousandth of the server's time.
#[derive(Default)]
struct Backoff {
    rests_until: Cell<Option<Instant>>,
    /// A bit for each of the last 64 pages that was slow. One alone may have been unlucky.
    slow_pages: Cell<u64>,
}

impl Backoff {
    fn attempt(&self, clock: impl Fn() -> Instant, work: impl FnOnce()) {
        let start = clock();
        if self.rests_until.get().is_none_or(|end| start >= end) {
            work();
            let took = clock() - start;
            let (is_slow, earlier) = (took > SLOW, self.slow_pages.get());
            self.slow_pages.set(earlier << 1 | u64::from(is_slow));
            self.rests_until
                .set((is_slow && earlier != 0).then(|| start + took * REST_FACTOR));
        }
    }
}

/// A fork would keep the small pages beside the huge one.
fn are_wanted() -> bool {
    settings::HUGE_PAGES.get() != 0 && !host::has_forked()
}

fn collapse(page: &Page) {
    thread_local!(static BACKOFF: Backoff = Backoff::default());
    BACKOFF.with(|backoff| backoff.attempt(Instant::now, || host::collapse(page)));
}

/// Counts the items of a command. Now and then, it gives the filter's `arrays` one more huge page.
#[inline(always)]
pub fn count<'a>(items: usize, arrays: impl FnOnce() -> Vec<&'a [u8]>) {
    static ITEMS: crate::metrics::Counter = crate::metrics::Counter::zero();
    let before = ITEMS.get() / ITEMS_PER_STEP;
    ITEMS.add(items as u64);
    if before != ITEMS.get() / ITEMS_PER_STEP {
        step(&arrays());
    }
}

/// The page is drawn at random, so that filters which take turns each have all theirs drawn.
#[cold]
fn step(arrays: &[&[u8]]) {
    let pages = || arrays.iter().flat_map(|array| aligned_pages(array));
    let drawn = (host::random() as usize).checked_rem(pages().count());
    if let Some(page) = drawn
        .and_then(|drawn| pages().nth(drawn))
        .filter(|page| is_in_use(*page, 0) && are_wanted())
    {
        collapse(page);
    }
}

/// Gets huge pages for the start of `target` before `source` is copied there. One huge page is far
/// quicker to get than the small ones that would be written in its place.
pub fn before_copy(target: &mut [u8], source: &[u8]) {
    let first = target.as_ptr().align_offset(HUGE_PAGE_BYTES);
    for at in (first..source.len()).step_by(HUGE_PAGE_BYTES) {
        if let Some(page) = target[at..]
            .first_chunk_mut()
            .filter(|_| is_in_use(source, at) && are_wanted())
        {
            // The system collapses only a range of which some part is resident.
            page[0] = std::hint::black_box(page[0]);
            collapse(page);
        }
    }
}

/// Whether the few small pages from `at` on all have bits, and so most of those after them do. Near
/// the end, the last few stand for them, since one or two can have bits by chance.
fn is_in_use(bytes: &[u8], at: usize) -> bool {
    const SMALL_PAGE_BYTES: usize = 4096;
    const PAGES: usize = 8;
    let start = at.min(bytes.len().saturating_sub(PAGES * SMALL_PAGE_BYTES));
    bytes[start..]
        .chunks(SMALL_PAGE_BYTES)
        .take(PAGES)
        .all(|page| page.iter().any(|&byte| byte != 0))
}

/// The pieces of `array` that could each be one huge page.
fn aligned_pages(array: &[u8]) -> &[Page] {
    let skipped = array.as_ptr().align_offset(HUGE_PAGE_BYTES);
    array.get(skipped..).unwrap_or_default().as_chunks().0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_item_at_the_end_of_a_piece_does_not_make_it_busy() {
        let mut piece = vec![0; 1 << 20];
        let last = piece.len() - 1;
        piece[last] = 1;
        assert!(!is_in_use(&piece, last - 100));
        piece.fill(1);
        assert!(is_in_use(&piece, last - 100) && is_in_use(&piece, 0));
    }

    #[test]
    fn slow_pages_stop_the_asking_for_a_thousand_times_as_long() {
        let (backoff, now) = (Backoff::default(), Cell::new(Instant::now()));
        let pass = |ms| now.set(now.get() + Duration::from_millis(ms));
        let is_asked = |takes_ms| {
            let before = now.get();
            backoff.attempt(|| now.get(), || pass(takes_ms));
            now.get() > before
        };
        assert!(is_asked(30) && (0..64).all(|_| is_asked(1)));
        assert!(is_asked(8) && is_asked(1) && is_asked(20));
        pass(19_000);
        assert!(!is_asked(1));
        pass(1000);
        assert!(is_asked(1) && is_asked(1));
    }
}
