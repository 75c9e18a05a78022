//! Lookup order and growth, for every kind of layer.

use super::kernel::{Kernel, with_kernel};
use super::layer::{Layer, byte_len};
use super::screen::Screen;
use super::shape::{Probe, Settable, Shape};
use crate::base::{Array, BATCH_ITEMS, Batch, Budget, Hash, Mask, Refusal, Written, edit};
use crate::format::v1::limits::MAX_LAYERS;

/// A filter's layers, oldest first.
pub type Stack<S> = Box<[Layer<S>]>;

/// Gives planned layers their arrays, if the budget admits them all.
pub fn allocate<S: Shape>(layers: &mut [Layer<S>], budget: &dyn Budget) -> Result<(), Refusal> {
    if !layers.is_empty() {
        budget.admit(0, byte_len(layers))?;
    }
    for layer in layers {
        layer.array = S::Array::zeroed(layer.shape.byte_len())?.into();
    }
    Ok(())
}

/// Gives a planned layer its array and puts it on top, if the budget admits it.
pub fn push<'a, S: Shape>(
    layers: &'a mut Stack<S>,
    mut layer: Layer<S>,
    budget: &dyn Budget,
) -> Result<&'a mut Layer<S>, Refusal> {
    let top = layers.len();
    if top == MAX_LAYERS {
        return Err(Refusal::CannotGrow);
    }
    budget.admit(byte_len(layers), layer.shape.byte_len())?;
    layer.array = S::Array::zeroed(layer.shape.byte_len())?.into();
    edit(layers, 1, |layers| layers.push(layer));
    Ok(&mut layers[top])
}

/// Those of the batch's items that some layer may contain.
#[inline(always)]
pub fn find<S: Shape>(layers: &[Layer<S>], batch: Batch<'_>) -> Mask {
    match batch.single() {
        Some(hash) => batch.items * Mask::from(find_one(layers, hash)),
        None => find_many(layers, batch),
    }
}

/// A batch goes to the newest layer first, because it is the largest, and so a present item is
/// soon found. Once the items seem to be absent, the remaining layers are screened.
#[inline(never)]
fn find_many<S: Shape>(layers: &[Layer<S>], batch: Batch<'_>) -> Mask {
    // With fewer, a screen costs more than it saves.
    const SCREENED_LAYERS: usize = 4;
    const SCREENED_ITEMS: u32 = 8;
    let mut located = [Probe::default(); BATCH_ITEMS];
    let (mut absent, mut seem_absent) = (batch.items, false);
    with_kernel!(
        |kernel| for (index, layer) in layers.iter().enumerate().rev() {
            let (remaining, count) = (&layers[..=index], absent.count_ones());
            let are_many = remaining.len() >= SCREENED_LAYERS && count >= SCREENED_ITEMS;
            if seem_absent && are_many && layer.first_region().is_some() {
                absent &= !find_by_screen(kernel, remaining, batch.only(absent));
                break;
            }
            let found = layer.sift(kernel, batch.only(absent), &mut located);
            // A layer that has only begun to fill says little.
            seem_absent = found.count_ones() <= count / 8 && layer.items >= layer.capacity / 4;
            absent &= !found;
        }
    );
    batch.items & !absent
}

/// The lines of the large layers are fetched while the small ones are tested.
#[inline(always)]
fn find_by_screen<S: Shape>(kernel: impl Kernel, layers: &[Layer<S>], batch: Batch<'_>) -> Mask {
    let (mut screen, mut found) = (Screen::EMPTY, 0);
    screen.fill(batch);
    let large = layers.iter().filter(|layer| !layer.shape.is_cached());
    let mut large = large.filter_map(Layer::first_region);
    for layer in layers {
        let likely = match layer.first_region() {
            Some(region) => screen.pass(region, large.next().unwrap_or(region).lines),
            None => batch.items,
        };
        found |= batch.only(likely).select(
            #[inline(always)]
            |hash| layer.may_contain(kernel, hash),
        );
    }
    found
}

#[inline]
fn find_one<S: Shape>(layers: &[Layer<S>], hash: Hash) -> bool {
    with_kernel!(|kernel| has(kernel, layers, hash))
}

/// One item has no others to overlap its cache misses with, so it overlaps them across layers.
#[inline(always)]
fn has<S: Shape>(kernel: impl Kernel, layers: &[Layer<S>], hash: Hash) -> bool {
    if let [only] = layers
        && only.shape.is_cached()
    {
        return only.may_contain(kernel, hash);
    }
    // How many of the newest layers have how many probes fetched, and how many the others have. The
    // numbers are the fastest that the benchmark's grown filter showed: more delay the line that
    // is needed, and fewer make a present item wait twice.
    let (newest, probes, other_probes) = if S::ONE_PROBE_DECIDES {
        (8, 3, 1)
    } else {
        (2, 32, 0)
    };
    let large = layers
        .iter()
        .rev()
        .take_while(|layer| !layer.shape.is_cached());
    for (age, layer) in large.enumerate() {
        layer.prefetch_item(hash, 0..if age < newest { probes } else { other_probes });
    }
    // Where it is cheap, the small layers are searched first, while those lines are on their way.
    let last = layers.len().wrapping_sub(1);
    for step in 0..layers.len() {
        let index = if S::ONE_PROBE_DECIDES {
            step
        } else {
            last - step
        };
        if layers[index].may_contain(kernel, hash) {
            return true;
        }
    }
    false
}

/// Adds those of the batch's items that no layer from `first` on has, in order. The layers before
/// `first` are neither searched nor filled. `plan` describes the layer after the given ones.
#[inline(always)]
pub fn add<S: Settable>(
    layers: &mut Stack<S>,
    first: usize,
    batch: Batch<'_>,
    budget: &dyn Budget,
    plan: impl Fn(&[Layer<S>]) -> Result<Layer<S>, Refusal>,
) -> Written {
    match fill(&mut layers[first..], batch) {
        (added, 0) => Written::setting(added),
        (added, left) => grow(layers, first, added, batch.only(left), budget, &plan),
    }
}

/// Adds layers for the items that found no room, after `added` did.
#[cold]
fn grow<S: Settable>(
    layers: &mut Stack<S>,
    first: usize,
    mut added: Mask,
    mut batch: Batch<'_>,
    budget: &dyn Budget,
    plan: impl Fn(&[Layer<S>]) -> Result<Layer<S>, Refusal>,
) -> Written {
    let (mut layers_added, mut stop) = (0, None);
    while batch.items != 0 {
        if let Err(refusal) = plan(layers).and_then(|layer| push(layers, layer, budget)) {
            stop = Some((batch.items.trailing_zeros() as usize, refusal));
            break;
        }
        let (more, left) = fill(&mut layers[first..], batch);
        (added, batch.items, layers_added) = (added | more, left, layers_added + 1);
    }
    Written {
        layers_added,
        stop,
        ..Written::setting(added)
    }
}

/// Adds what fits without a new layer. Returns the new items, and those that are left.
#[inline(always)]
fn fill<S: Settable>(layers: &mut [Layer<S>], batch: Batch<'_>) -> (Mask, Mask) {
    let [older @ .., newest] = layers else {
        return (0, batch.items);
    };
    match batch.single().map(|hash| fill_one(older, newest, hash)) {
        Some(Some(is_new)) => (batch.items * Mask::from(is_new), 0),
        Some(None) => (0, batch.items),
        None => fill_many(older, newest, batch),
    }
}

/// Tells whether the item was new, unless it found no room.
#[inline]
fn fill_one<S: Settable>(older: &[Layer<S>], newest: &mut Layer<S>, hash: Hash) -> Option<bool> {
    with_kernel!(|kernel| {
        let hashes = [hash];
        newest.prefetch(Batch::new(&hashes));
        if !older.is_empty() && has(kernel, older, hash) {
            return Some(false);
        }
        let (added, left) = newest.insert(kernel, Batch::new(&hashes));
        (left == 0).then_some(added != 0)
    })
}

#[inline(never)]
fn fill_many<S: Settable>(
    older: &[Layer<S>],
    newest: &mut Layer<S>,
    batch: Batch<'_>,
) -> (Mask, Mask) {
    let found = if older.is_empty() {
        0
    } else {
        find_many(older, batch)
    };
    with_kernel!(|kernel| newest.insert_many(kernel, batch.only(batch.items & !found)))
}
