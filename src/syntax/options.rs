//! What a command's options come to.

use stackbloom_core::Format;

use super::bulk::Layout;
use crate::error::Result;
use crate::host::Param;

/// One element of a command's syntax.
pub type Element = Param<Reader>;

/// How the parser reads an element.
#[derive(Clone, Copy)]
pub struct Reader {
    /// Takes the element's value, which is empty for a word that stands alone.
    pub read: for<'a> fn(&mut Options<'a>, &'a [u8]) -> Result,
    /// Whether RedisBloom's command has this option too.
    pub is_redisblooms: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    pub creation: Creation<'a>,
    pub no_create: bool,
    pub ttl_seconds: Option<u64>,
    /// Whether every write starts the time to live again.
    pub refresh: bool,
    /// The time of a write to a window.
    pub at_ms: Option<u64>,
    /// The generations by which a primary has moved a window, after its clock was reset.
    pub shift: i64,
    /// Whether a cuckoo filter skips the items that test present.
    pub only_absent: bool,
    pub reply: ReplyForm,
    pub layout: Option<Layout>,
    pub trim: bool,
    /// `ITEMS n` of an estimate.
    pub item_count: Option<u64>,
    /// Whether some option was given that RedisBloom's command lacks.
    pub has_our_own: bool,
}

/// The options that describe a filter to be made.
#[derive(Clone, Copy, Debug, Default)]
pub struct Creation<'a> {
    pub rate: Option<f64>,
    pub capacity: Option<u64>,
    pub expansion: Option<u16>,
    pub non_scaling: bool,
    pub bucket_size: Option<u8>,
    pub max_iterations: Option<u16>,
    pub format: Option<Format>,
    pub seed: Option<&'a [u8]>,
    pub counting: bool,
    pub window_ms: Option<u64>,
    pub no_renew: bool,
    /// How many items the filter must be able to grow to.
    pub scale_to: Option<u64>,
}

/// How a bulk command gives its answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReplyForm {
    #[default]
    Text,
    Count,
    Bitmap,
}
