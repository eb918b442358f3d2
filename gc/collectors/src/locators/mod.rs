//! Locators: how a reference leads to its object.

mod direct;
mod handle;
mod pool;

pub use direct::Direct;
pub use handle::{FatHandle, Handle, Handles};
pub use pool::Pool;
use tenure_heap::{Binary, Builder, Header, OBJECT_ALIGNMENT, Ref, SettingsError, Width};

use crate::Env;
use crate::memory::{HUGE_PAGE, Mapping};

/// What a reference names. Collectors need to know no more than this about a locator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// The body. A move rewrites every slot that refers to it.
    Address,
    /// An entry in the [`Pool`], which holds the body's address. A move rewrites the entry.
    Entry,
    /// An entry that holds the header, and then the address.
    EntryWithHeader,
}

impl Naming {
    /// The size of an entry, or zero if there is no pool. The address is as wide as a reference, and comes last.
    pub(crate) fn entry_bytes(self, header: &Header, has_own_words: bool, references: Width) -> u32 {
        let widths = [header.class.width, header.lock.width, header.age.width, references].map(Width::bytes);
        let alignment = widths.into_iter().fold(if has_own_words { 8 } else { 4 }, u32::max);
        match self {
            Self::Address => 0,
            Self::Entry => references.bytes(),
            Self::EntryWithHeader => (header.bytes + references.bytes()).next_multiple_of(alignment),
        }
    }
}

/// What a locator declares.
#[derive(Clone, Copy, Debug)]
pub struct LocatorSpec {
    /// Its value of `--locator`.
    pub name: &'static str,
    /// One line for `tenure list`.
    pub about: &'static str,
    /// What its references name.
    pub naming: Naming,
    /// Whether `locate` reads no memory.
    pub arithmetic: bool,
    /// The number of 64-bit words that it adds to the end of every header, for its own use. They start as zero,
    /// and move with the object.
    pub header_words: u32,
}

/// The code that leads from a reference to its object, written once for both tiers.
///
/// # Safety
/// `locate` gives the body that the [`Naming`] implies, and `adopt` gives a reference that names the body in that
/// way. Both touch only this heap's memory.
pub unsafe trait Locator: Send + Sync + Sized + 'static {
    /// What it declares.
    const SPEC: LocatorSpec;

    /// The locator of one heap.
    fn new(env: &Env) -> Self;

    /// The address of a non-null object's body.
    fn locate<B: Builder>(&self, b: &mut B, object: B::Value) -> B::Value;

    /// The address of a non-null object's header.
    #[inline(always)]
    fn header<B: Builder>(&self, b: &mut B, object: B::Value) -> B::Value {
        self.locate(b, object)
    }

    /// Makes the reference to a new, zeroed body. It may give up with [`Builder::require`] before it has changed
    /// anything, and is then tried again once the thread has pool entries.
    fn adopt<B: Builder>(&self, b: &mut B, body: B::Value) -> Option<B::Value>;
}

/// How a reference stands for an address: `base + (reference << shift)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    /// The address that null stands for, which is outside the heap.
    pub base: usize,
    /// Zero, or the logarithm of the alignment of what is named.
    pub shift: u32,
}

impl Encoding {
    /// A reference is the address itself.
    pub const IDENTITY: Self = Self { base: 0, shift: 0 };

    /// No encoded address is below this, so a smaller number in a pool entry names no body.
    pub(crate) const LEAST: usize = HUGE_PAGE / OBJECT_ALIGNMENT;

    /// Whether 32-bit references can name every multiple of `alignment` in a mapping of `bytes`.
    pub(crate) fn reaches(bytes: usize, alignment: usize) -> bool {
        bytes + 2 * HUGE_PAGE <= alignment << 32
    }

    /// Reserves `bytes` for references to name, as low as possible, since there decoding is free or one shift.
    pub(crate) fn reserve(bytes: usize, alignment: usize, references: Width) -> Result<(Mapping, Self), SettingsError> {
        let (mapping, encoding) = if references == Width::W64 {
            (Mapping::new(bytes)?, Self::IDENTITY)
        } else if let Some(low) = Mapping::below(alignment << 32, bytes) {
            let shift = if low.range().end <= 1 << 32 { 0 } else { alignment.ilog2() };
            (low, Self { base: 0, shift })
        } else {
            let mapping = Mapping::new(bytes)?;
            let base = mapping.range().start - HUGE_PAGE;
            (mapping, Self { base, shift: alignment.ilog2() })
        };
        Ok((mapping.with_huge_pages(), encoding))
    }

    /// [`decode`](Self::decode), for a collector.
    #[inline(always)]
    pub fn address(self, object: Ref) -> usize {
        self.base + ((object.0 as usize) << self.shift)
    }

    /// [`encode`](Self::encode), for a collector.
    #[inline(always)]
    pub fn reference(self, address: usize) -> Ref {
        Ref(((address - self.base) >> self.shift) as u64)
    }

    /// The address that a non-null reference names.
    #[inline(always)]
    pub fn decode<B: Builder>(self, b: &mut B, object: B::Value) -> B::Value {
        let offset = b.binary_with(Binary::Shl, object, self.shift.into());
        b.binary_with(Binary::Add, offset, self.base as u64)
    }

    /// The reference that names `address`.
    #[inline(always)]
    pub fn encode<B: Builder>(self, b: &mut B, address: B::Value) -> B::Value {
        let offset = b.binary_with(Binary::Sub, address, self.base as u64);
        b.binary_with(Binary::Shr, offset, self.shift.into())
    }
}
