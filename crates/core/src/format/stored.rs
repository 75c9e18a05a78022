//! A filter as a store holds it: perhaps being dumped in chunks, perhaps still lacking some.
//!
//! A dump is safe for as long as the filter's bits are only being set, because every chunk then
//! has at least the items that the header counted. A random **epoch** names such a stretch of the
//! filter's life. Every write goes through [`Stored::write`], which ends the epoch if bits have
//! moved or been cleared. The epoch is not saved, so a copy, a restart and another filter under
//! the same name all lack it too.

use std::num::NonZeroU64;

use replace_with::replace_with_or_abort;

use super::codec::Storable;
use crate::base::{Change, Footprint, Gaps, Meter, Relocator};

/// A filter, the state of its chunked transfers, and perhaps a note `N` of the store's own. While
/// it has neither, it is no larger than the filter.
#[derive(Debug)]
pub struct Stored<F, N = ()>(State<F, N>);

#[derive(Debug)]
enum State<F, N> {
    Bare(F),
    Tracked(Box<Tracked<F, N>>),
}

#[derive(Debug)]
struct Tracked<F, N> {
    filter: F,
    epoch: Option<NonZeroU64>,
    gaps: Option<Box<Gaps>>,
    note: Option<N>,
}

impl<F, N> From<F> for Stored<F, N> {
    #[inline]
    fn from(filter: F) -> Self {
        Self(State::Bare(filter))
    }
}

impl<F: Storable, N> Stored<F, N> {
    /// The filter, unless some of its chunks have not arrived: it would then miss items.
    #[inline(always)]
    pub fn finished(&self) -> Option<&F> {
        match &self.0 {
            State::Bare(filter) => Some(filter),
            State::Tracked(tracked) => tracked.gaps.is_none().then_some(&tracked.filter),
        }
    }

    /// The filter itself, unless some of its chunks have not arrived.
    pub fn into_finished(self) -> Option<F> {
        match self.0 {
            State::Bare(filter) => Some(filter),
            State::Tracked(tracked) => tracked.gaps.is_none().then_some(tracked.filter),
        }
    }

    /// The filter, for its parameters and counts. Look items up only in [`Self::finished`].
    #[inline(always)]
    pub fn even_unfinished(&self) -> &F {
        match &self.0 {
            State::Bare(filter) => filter,
            State::Tracked(tracked) => &tracked.filter,
        }
    }

    /// Lets `write` change the filter, and acts on the kind of change that it reports.
    #[inline(always)]
    pub fn write<R>(&mut self, write: impl FnOnce(&mut F) -> (Change, R)) -> R {
        let (change, result) = write(self.filter_mut());
        if change == Change::Rewritten && self.tracked().is_some() {
            self.track(|tracked| {
                tracked.epoch = None;
                // The write may have dropped layers whose chunks were still to come.
                if let Some(gaps) = &mut tracked.gaps {
                    gaps.fill(tracked.filter.array_bytes()..u64::MAX);
                }
            });
        }
        result
    }

    /// The epoch of the dumps that are under way and still safe.
    pub fn epoch(&self) -> Option<NonZeroU64> {
        self.tracked()?.epoch
    }

    /// The epoch for a dump that begins now. It is `random` unless the filter has one.
    pub fn begin_dump(&mut self, random: NonZeroU64) -> NonZeroU64 {
        self.track(|tracked| *tracked.epoch.get_or_insert(random))
    }

    /// Forgets the epoch, once no dump needs it.
    pub fn end_dumps(&mut self) {
        self.track(|tracked| tracked.epoch = None);
    }

    /// The store's own note.
    #[inline(always)]
    pub fn note(&self) -> Option<&N> {
        self.tracked()?.note.as_ref()
    }

    /// Replaces the store's own note. It is not saved or copied.
    pub fn set_note(&mut self, note: Option<N>) {
        self.track(|tracked| tracked.note = note);
    }

    /// The layers' arrays, for a store that manages their pages. They lack any deferred bits.
    pub fn arrays(&self) -> Vec<&[u8]> {
        let views = self.even_unfinished().views();
        views.into_iter().map(|view| view.memory()).collect()
    }

    /// The byte ranges that an unfinished chunked load still lacks.
    pub(crate) fn gaps(&self) -> Option<&Gaps> {
        self.tracked()?.gaps.as_deref()
    }

    pub(crate) fn with_gaps(filter: F, gaps: Option<Gaps>) -> Self {
        let mut stored = Self::from(filter);
        if let Some(gaps) = gaps {
            stored.track(|tracked| tracked.gaps = Some(Box::new(gaps)));
        }
        stored
    }

    /// Records that these bytes of the arrays have arrived.
    pub(crate) fn fill_gaps(&mut self, range: std::ops::Range<u64>) {
        self.track(|tracked| tracked.gaps.as_mut().map(|gaps| gaps.fill(range)));
    }

    #[inline(always)]
    fn filter_mut(&mut self) -> &mut F {
        match &mut self.0 {
            State::Bare(filter) => filter,
            State::Tracked(tracked) => &mut tracked.filter,
        }
    }

    #[inline(always)]
    fn tracked(&self) -> Option<&Tracked<F, N>> {
        match &self.0 {
            State::Bare(_) => None,
            State::Tracked(tracked) => Some(tracked),
        }
    }

    /// Changes the rare states, which have a box only while there are any.
    fn track<R>(&mut self, change: impl FnOnce(&mut Tracked<F, N>) -> R) -> R {
        let mut result = None;
        replace_with_or_abort(&mut self.0, |state| {
            let mut tracked = match state {
                State::Tracked(tracked) => tracked,
                State::Bare(filter) => Box::new(Tracked {
                    filter,
                    epoch: None,
                    gaps: None,
                    note: None,
                }),
            };
            result = Some(change(&mut tracked));
            tracked.gaps.take_if(|gaps| gaps.is_empty());
            match (tracked.epoch, &tracked.gaps, &tracked.note) {
                (None, None, None) => State::Bare(tracked.filter),
                _ => State::Tracked(tracked),
            }
        });
        result.expect("the closure has run")
    }
}

impl<F: Storable, N> Footprint for Stored<F, N> {
    fn measure(&self, meter: &mut impl Meter) {
        if let State::Tracked(tracked) = &self.0 {
            meter.block(tracked);
        }
        meter.opaque(self.gaps().map_or(0, Gaps::heap_bytes));
        self.even_unfinished().measure(meter);
    }

    fn relocate(&mut self, relocator: &mut impl Relocator) {
        if let State::Tracked(tracked) = &mut self.0 {
            relocator.one(tracked);
        }
        self.filter_mut().relocate(relocator);
    }
}
