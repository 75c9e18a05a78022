//! Lookup order and growth, for every kind of layer.

use super::kernel::{Kernel, with_kernel};
use super::layer::{Layer, Probe, Settable, Shape, byte_len};
use crate::base::{Array, BATCH_ITEMS, Batch, Budget, Change, Hash, Mask, Refusal, Written, edit};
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
pub fn find<S: Shape>(layers: &[Layer<S>], batch: Batch<'_>) -> Mask {
    with_kernel!(|kernel| find_with(kernel, layers, batch))
}

/// A batch goes to the newest layer first, because it is the largest.
#[inline(always)]
fn find_with<S: Shape>(kernel: impl Kernel, layers: &[Layer<S>], batch: Batch<'_>) -> Mask {
    if batch.items.is_power_of_two() {
        let hash = batch.hashes[batch.items.trailing_zeros() as usize];
        return batch.items * Mask::from(find_one(kernel, layers, hash));
    }
    let mut located = [Probe::default(); BATCH_ITEMS];
    let mut absent = batch.items;
    for layer in layers.iter().rev() {
        absent &= !layer.sift(kernel, batch.only(absent), &mut located);
    }
    batch.items & !absent
}

/// One item has no others to overlap its cache misses with, so it overlaps them across layers.
#[inline(always)]
fn find_one<S: Shape>(kernel: impl Kernel, layers: &[Layer<S>], hash: Hash) -> bool {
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
pub fn add<S: Settable>(
    layers: &mut Stack<S>,
    first: usize,
    mut batch: Batch<'_>,
    budget: &dyn Budget,
    plan: impl Fn(&[Layer<S>]) -> Result<Layer<S>, Refusal>,
) -> Written {
    let mut written = Written::default();
    loop {
        let (added, left) = with_kernel!(|kernel| fill(kernel, &mut layers[first..], batch));
        written.ones |= added;
        batch.items = left;
        if left == 0 {
            break;
        }
        if let Err(refusal) = plan(layers).and_then(|layer| push(layers, layer, budget)) {
            written.stop = Some((left.trailing_zeros() as usize, refusal));
            break;
        }
        written.layers_added += 1;
    }
    written.change = Change::BitsSet.when(written.ones != 0);
    written
}

/// Adds what fits without a new layer. Returns the new items, and those that are left.
#[inline(always)]
fn fill<S: Settable>(
    kernel: impl Kernel,
    layers: &mut [Layer<S>],
    batch: Batch<'_>,
) -> (Mask, Mask) {
    match layers {
        [older @ .., newest] => {
            newest.prefetch(batch);
            let absent = batch.items & !find_with(kernel, older, batch);
            newest.insert(kernel, batch.only(absent))
        }
        [] => (0, batch.items),
    }
}
