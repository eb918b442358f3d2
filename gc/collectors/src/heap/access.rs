//! A locator, a barrier and the allocation fast path, composed into the accesses of one heap.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use tenure_heap::{
    Access, Binary, Builder, Compare, EmitAccess, Execute, ExecuteAccess, Fresh, Guarantees, Layout, Memory, Mutator,
    Place, SettingsError, Span, Width,
};

use super::local::Buffer;
use crate::spaces::MAX_BUFFERED_BYTES;
use crate::{Barrier, Env, Event, Local, Locator, Naming, Site};

/// A heap's accesses, erased.
pub(crate) trait Accesses: ExecuteAccess + EmitAccess {}

impl<A: Access> Accesses for A {}

/// Makes the accesses of one locator and one barrier.
pub(crate) type Composer = fn(&Env) -> Result<Box<dyn Accesses>, SettingsError>;

pub(crate) fn compose<L: Locator, R: Barrier>(env: &Env) -> Result<Box<dyn Accesses>, SettingsError> {
    let site = Site { locator: L::new(env), references: env.layout.references, counting: env.counting };
    Ok(Box::new(Composed { site, barrier: R::new(env)?, layout: env.layout, size_classes: env.size_classes }))
}

struct Composed<L, R> {
    site: Site<L>,
    barrier: R,
    layout: Layout,
    size_classes: bool,
}

/// Evaluates `$body` with `$width` a constant, so that executing it takes one predictable branch.
macro_rules! with_width {
    ($references:expr, |$width:ident| $body:expr) => {
        if $references == Width::W32 {
            let $width = Width::W32;
            $body
        } else {
            let $width = Width::W64;
            $body
        }
    };
}

pub(crate) use with_width;

impl<L: Locator, R: Barrier> Composed<L, R> {
    /// Passes an address that was read from the pool through the barrier.
    #[inline(always)]
    fn guard<B: Builder>(&self, b: &mut B, object: B::Value, body: B::Value) -> B::Value {
        if L::SPEC.naming == Naming::Address { body } else { self.barrier.after_locate(b, &self.site, object, body) }
    }
}

impl<L: Locator, R: Barrier> Access for Composed<L, R> {
    #[inline(always)]
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn guarantees(&self) -> Guarantees {
        Guarantees {
            locate_is_arithmetic: L::SPEC.arithmetic && !self.site.counting,
            references_never_change: L::SPEC.naming != Naming::Address,
            initialising_stores_are_plain: R::SPEC.skips_new_objects,
        }
    }

    #[inline(always)]
    fn locate<B: Builder>(&self, b: &mut B, object: B::Value) -> B::Value {
        self.site.count(b, Event::Locates);
        let body = self.site.locator.locate(b, object);
        self.guard(b, object, body)
    }

    #[inline(always)]
    fn header<B: Builder>(&self, b: &mut B, object: B::Value) -> B::Value {
        let header = self.site.locator.header(b, object);
        if L::SPEC.naming == Naming::EntryWithHeader { header } else { self.guard(b, object, header) }
    }

    #[inline(always)]
    fn load<B: Builder>(&self, b: &mut B, place: Place<B::Value>) -> B::Value {
        self.site.count(b, Event::ReferenceLoads);
        let value = with_width!(self.site.references, |width| b.load(Memory::Shared, width, place.address, 0));
        self.barrier.after_load(b, &self.site, place, value)
    }

    #[inline(always)]
    fn store<B: Builder>(&self, b: &mut B, place: Place<B::Value>, value: B::Value) {
        self.site.count(b, Event::ReferenceStores);
        self.barrier.before_store(b, &self.site, place);
        with_width!(self.site.references, |width| b.store(Memory::Shared, width, place.address, 0, value));
        self.barrier.after_store(b, &self.site, place, value);
    }

    #[inline(always)]
    fn compare_exchange<B: Builder>(
        &self,
        b: &mut B,
        place: Place<B::Value>,
        expected: B::Value,
        new: B::Value,
    ) -> B::Value {
        self.site.count(b, Event::ReferenceStores);
        self.barrier.before_compare(b, &self.site, place);
        self.barrier.before_store(b, &self.site, place);
        let found = with_width!(self.site.references, |width| b.compare_exchange(width, place.address, expected, new));
        self.barrier.after_store(b, &self.site, place, new);
        found
    }

    #[inline(always)]
    fn keep_alive<B: Builder>(&self, b: &mut B, value: B::Value) -> B::Value {
        self.barrier.keep_alive(b, &self.site, value)
    }

    #[inline(always)]
    fn allocate<B: Builder>(&self, b: &mut B, class: B::Value, bytes: B::Value) -> Option<Fresh<B::Value>> {
        let mut buffer = b.mutator();
        if self.size_classes {
            // This is `buffer_index`, scaled. For an instance it folds to a constant.
            let (is_small, first) = (b.compare_with(Compare::Le, bytes, MAX_BUFFERED_BYTES as u64), b.constant(0));
            let own = b.binary_with(Binary::Mul, bytes, size_of::<Buffer>() as u64 / 8);
            let offset = b.select(is_small, own, first);
            buffer = b.binary(Binary::Add, buffer, offset);
        }
        let body = b.load(Memory::Local, Width::W64, buffer, Local::CURSOR);
        let end = b.binary(Binary::Add, body, bytes);
        let limit = b.load(Memory::Local, Width::W64, buffer, Local::LIMIT);
        let fits = b.compare(Compare::Le, end, limit);
        b.require(fits)?;
        let object = self.site.locator.adopt(b, body)?;
        b.store(Memory::Local, Width::W64, buffer, Local::CURSOR, end);

        // The buffer is zero already, so one store completes the header.
        let header = if L::SPEC.naming == Naming::EntryWithHeader { self.site.locator.header(b, object) } else { body };
        let field = self.layout.header.class;
        let word = b.binary_with(Binary::Shl, class, field.shift.into());
        b.store(Memory::Stable, field.width, header, field.offset.into(), word);
        self.site.count(b, Event::Allocations);
        Some(Fresh { object, body })
    }

    unsafe fn copy_references(&self, mutator: *mut Mutator, from: Span, to: Span, count: usize) {
        // SAFETY: the caller vouches for both ranges.
        let b = &mut unsafe { Execute::new(mutator) };
        let [source, target] = [from, to].map(|span| {
            let body = self.site.locator.locate(b, span.object.0);
            self.guard(b, span.object.0, body) as usize + span.offset
        });
        let slot = self.site.references.bytes() as usize;
        let slots = target..target + count * slot;
        if self.site.counting {
            // SAFETY: the mutator is this thread's.
            unsafe { Local::of(mutator) }.add(Event::CopiedReferences, count as u64);
        }
        if self.barrier.allows_bulk_copy(b, to.object, slots.clone()) {
            // SAFETY: the caller vouches for both ranges.
            unsafe { copy_slots(source, target, slots.len(), slot) };
            return self.barrier.after_copy(b, &self.site, to.object, slots);
        }
        for step in 0..count {
            let offset = slot * if target <= source { step } else { count - 1 - step };
            let value = Access::load(self, b, Place { object: from.object.0, address: (source + offset) as u64 });
            Access::store(self, b, Place { object: to.object.0, address: (target + offset) as u64 }, value);
        }
    }
}

/// Like `memmove`, which may not be used because it is free to tear a slot that another thread reads.
///
/// # Safety
/// Both ranges are valid, and are made of aligned slots of `slot` bytes.
unsafe fn copy_slots(source: usize, target: usize, bytes: usize, slot: usize) {
    const BLOCK: usize = 32;
    // SAFETY: each offset lies within both ranges. A vector move never splits an aligned word within it.
    let block = |at: usize| unsafe {
        std::arch::asm!(
            "movups {a}, [{source}]", "movups {b}, [{source} + 16]", "movups [{target}], {a}", "movups [{target} + 16], {b}",
            source = in(reg) source + at, target = in(reg) target + at, a = out(xmm_reg) _, b = out(xmm_reg) _,
            options(nostack, preserves_flags),
        );
    };
    // SAFETY: each offset is that of a slot in both ranges.
    let single = |at: usize| unsafe {
        match slot {
            4 => (*((target + at) as *const AtomicU32))
                .store((*((source + at) as *const AtomicU32)).load(Relaxed), Relaxed),
            _ => (*((target + at) as *const AtomicU64))
                .store((*((source + at) as *const AtomicU64)).load(Relaxed), Relaxed),
        }
    };
    let blocks = (0..bytes / BLOCK).map(|index| index * BLOCK);
    let rest = (0..(bytes % BLOCK) >> slot.trailing_zeros()).map(|index| bytes / BLOCK * BLOCK + index * slot);
    if target.wrapping_sub(source) >= bytes {
        blocks.for_each(block);
        rest.for_each(single);
    } else {
        rest.rev().for_each(single);
        blocks.rev().for_each(block);
    }
}
