//! Spaces, which hand out memory, and the policy that sizes them.

mod blocks;
mod bump;
mod compacted;
mod immix;
mod size_classes;
mod sizing;

use std::ops::Range;

pub use bump::BumpSpace;
pub use compacted::CompactedSpace;
pub use immix::ImmixSpace;
pub use size_classes::SizeClassSpace;
pub use sizing::Sizing;
use tenure_heap::SettingsError;

use crate::{Env, Pause};

/// With size classes, each size up to this has buffers of its own, and larger bodies are allocated one by one.
pub const MAX_BUFFERED_BYTES: usize = 256;
/// The number of buffers that an allocator keeps. Without size classes it uses only the first.
pub(crate) const BUFFERS: usize = 1 + MAX_BUFFERED_BYTES / 8;

/// Which of an allocator's buffers serves a body of `bytes`.
#[inline(always)]
pub(crate) fn buffer_index(size_classes: bool, bytes: usize) -> usize {
    if size_classes && bytes <= MAX_BUFFERED_BYTES { bytes / 8 } else { 0 }
}

/// Memory that several workers may take buffers from at once.
pub trait Source: Sync {
    /// Takes at least `bytes`, and `preferred` if it can. Both are multiples of 8. The memory is not zeroed.
    fn take(&self, bytes: usize, preferred: usize) -> Option<Range<usize>>;

    /// Offers back the unused end of a buffer.
    fn give_back(&self, _unused: Range<usize>) {}

    /// Whether a buffer may hold only bodies of the size for which it was taken.
    fn has_size_classes(&self) -> bool {
        false
    }
}

/// What a [`MatureSpace`] declares.
#[derive(Clone, Copy, Debug)]
pub struct MatureSpec {
    /// Its value of `--gc` when it stands alone, and of `--old`.
    pub name: &'static str,
    /// One line for `tenure list`.
    pub about: &'static str,
    /// The address space that it needs, given `-Xmx`.
    pub address_space: fn(usize) -> usize,
    /// See [`Source::has_size_classes`].
    pub size_classes: bool,
}

/// A space that is collected by marking the whole heap: all of a simple collector, or an old generation.
pub trait MatureSpace: Source + Send + 'static {
    /// What it declares.
    fn spec() -> MatureSpec
    where
        Self: Sized;

    /// An empty space at the start of [`Env::range`], which may not grow until it is allowed to.
    fn new(env: &Env) -> Result<Self, SettingsError>
    where
        Self: Sized;

    /// The bytes that are live, or have been handed out since the last collection.
    fn used(&self) -> usize;

    /// The bytes that count against the heap's capacity: those used, and any that fragmentation keeps from others.
    fn charged(&self) -> usize {
        self.used()
    }

    /// The bytes of capacity that must stay free for its collections.
    fn headroom(&self) -> usize {
        0
    }

    /// Lets [`charged`](Self::charged) grow by this much from now, and no more.
    fn allow(&mut self, bytes: usize);

    /// The address above all that it is allowed to hand out.
    fn end(&self) -> usize;

    /// Whether a collection moves the live bodies of other spaces into this one.
    fn absorbs(&self) -> bool {
        false
    }

    /// About how many bytes the last collection moved in from other spaces.
    fn absorbed(&self) -> usize {
        0
    }

    /// Collects the whole heap, using at most what it is allowed. Every body is in this space or, if it
    /// [`absorbs`](Self::absorbs), in one of the `others`, which lie above it.
    fn collect(&mut self, pause: &mut Pause, others: &[Range<usize>]);

    /// Gives free pages back to the system, if more than `keep` bytes may be resident.
    fn trim(&mut self, env: &Env, keep: usize);

    /// See [`Collector::holds`](crate::Collector::holds).
    fn holds(&self, address: usize) -> bool;
}
