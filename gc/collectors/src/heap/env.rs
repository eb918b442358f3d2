//! What all the parts of one heap share.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tenure_heap::{Layout, OBJECT_ALIGNMENT, SettingsError};

use super::hashes::HashTable;
use crate::memory::{Mapping, MarkBitmap, Table, Zeroable};
use crate::object::Shapes;
use crate::trace::{RememberedSet, Workers};
use crate::{Encoding, Event, Naming, Objects, Pool};

/// The byte with which `--verify-heap` fills freed memory. No class id or reference is made of it.
pub(crate) const POISON: u8 = 0xdb;

/// The choices from which an [`Env`] is made.
pub(crate) struct Blueprint {
    pub layout: Layout,
    pub naming: Naming,
    pub min_bytes: usize,
    pub max_bytes: usize,
    pub address_space: usize,
    pub size_classes: bool,
    pub workers: usize,
    pub prefetch: usize,
    pub verifying: bool,
    pub counting: bool,
}

/// A heap's memory, tables and threads. Tables that a collector does not use are never touched, and cost nothing.
pub struct Env {
    /// How objects are laid out.
    pub layout: Layout,
    /// How references stand for addresses.
    pub encoding: Encoding,
    /// How a pool entry stands for its body's address. With no pool it is [`encoding`](Self::encoding).
    pub body_encoding: Encoding,
    /// Objects, as a collector sees them.
    pub objects: Objects,
    /// The handle pool, if the locator has one.
    pub pool: Option<Pool>,
    /// The mark bitmap.
    pub marks: MarkBitmap,
    /// The old slots that may hold young references. It is cleared after every full collection.
    pub remembered: RememberedSet,
    /// The references that barriers have logged for concurrent marking.
    pub overwritten: Mutex<Vec<usize>>,
    /// The collector's threads.
    pub workers: Workers,
    /// `-Xms`.
    pub min_bytes: usize,
    /// `-Xmx`, which bounds every space together.
    pub max_bytes: usize,
    /// `--mark-prefetch`.
    pub prefetch: usize,
    /// `--verify-heap`.
    pub verifying: bool,
    pub(crate) counting: bool,
    pub(crate) size_classes: bool,
    pub(crate) counts: [AtomicU64; Event::NAMES.len()],
    pub(crate) shapes: Shapes,
    pub(crate) hashes: HashTable,
    pub(crate) bodies: Mapping,
    young_start: AtomicUsize,
    remembering: AtomicBool,
    shared: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    tables: Mutex<Vec<Mapping>>,
    /// For each side table: its name, the size of an element, and the bytes of heap that one covers.
    table_scales: Mutex<Vec<(&'static str, usize, usize)>>,
}

impl Env {
    pub(crate) fn new(plan: Blueprint) -> Result<Self, SettingsError> {
        let (layout, mut tables) = (plan.layout, Vec::new());
        // The pool goes first, since it is the smaller and so the likelier to fit where decoding is free.
        let entries = (plan.naming != Naming::Address).then(|| {
            let span = Pool::span(plan.max_bytes, layout.entry_bytes as usize);
            Encoding::reserve(span, Pool::ALIGNMENT, layout.references)
        });
        let entries = entries.transpose()?;
        let (bodies, body_encoding) = Encoding::reserve(plan.address_space, OBJECT_ALIGNMENT, layout.references)?;
        let encoding = entries.as_ref().map_or(body_encoding, |&(_, encoding)| encoding);
        let pool = entries.map(|(mapping, _)| Pool::new(mapping, layout.entry_bytes as usize, &mut tables));
        let pool = pool.transpose()?;
        let (range, shapes) = (bodies.range(), Shapes::new(&layout, &mut tables)?);
        let marks = MarkBitmap(Table::new(indices(&range, MarkBitmap::WORD_SPAN), true, &mut tables)?);
        Ok(Self {
            layout,
            encoding,
            body_encoding,
            objects: Objects::new(&layout, plan.naming, [encoding, body_encoding], &shapes),
            pool,
            marks,
            remembered: RememberedSet::new(range, &mut tables)?,
            overwritten: Mutex::default(),
            shared: Mutex::default(),
            workers: Workers::new(plan.workers),
            min_bytes: plan.min_bytes,
            max_bytes: plan.max_bytes,
            prefetch: plan.prefetch,
            verifying: plan.verifying,
            counting: plan.counting,
            size_classes: plan.size_classes,
            counts: Default::default(),
            shapes,
            hashes: HashTable::default(),
            bodies,
            young_start: AtomicUsize::new(usize::MAX),
            remembering: AtomicBool::new(true),
            tables: Mutex::new(tables),
            table_scales: Mutex::new(vec![("mark bitmap", 8, MarkBitmap::WORD_SPAN)]),
        })
    }

    /// The addresses reserved for bodies, from a multiple of 2 MB.
    pub fn range(&self) -> Range<usize> {
        self.bodies.range()
    }

    /// The part of `-Xmx` that the pool takes.
    pub fn pool_bytes(&self) -> usize {
        self.pool.as_ref().map_or(0, Pool::committed)
    }

    /// Bodies at or above this address are young. There are none until a collector says otherwise.
    pub fn young_start(&self) -> usize {
        self.young_start.load(Relaxed)
    }

    /// Moves the boundary between the generations, in a pause or at launch. No old body may become young.
    pub fn set_young_start(&self, address: usize) {
        self.young_start.store(address, Relaxed);
    }

    /// Says, in a pause or at launch, whether the next collection may need [`remembered`](Self::remembered). While it
    /// does not, barriers see no old objects, and so stay on their fast paths.
    pub fn set_remembering(&self, needed: bool) {
        self.remembering.store(needed, Relaxed);
    }

    /// The address below which barriers take a slot to be old. With one generation, none is.
    pub(crate) fn barrier_boundary(&self) -> usize {
        if self.remembering.load(Relaxed) && self.young_start() != usize::MAX { self.young_start() } else { 0 }
    }

    /// A zeroed table with an element for each `span` bytes of [`range`](Self::range), indexed by `address / span`.
    pub fn side_table<T: Zeroable>(&self, name: &'static str, span: usize) -> Result<Table<T>, SettingsError> {
        self.table_scales.lock().push((name, size_of::<T>(), span));
        Table::new(indices(&self.range(), span), false, &mut self.tables.lock())
    }

    /// The heap's one value of type `T`, through which a collector and its barrier share tables.
    pub fn shared<T: Any + Send + Sync>(
        &self,
        make: impl FnOnce(&Env) -> Result<T, SettingsError>,
    ) -> Result<Arc<T>, SettingsError> {
        if let Some(made) = self.shared.lock().iter().find_map(|value| Arc::clone(value).downcast().ok()) {
            return Ok(made);
        }
        let made = Arc::new(make(self)?);
        self.shared.lock().push(made.clone());
        Ok(made)
    }

    /// The size of each side table, for a heap with `committed` bytes of bodies.
    pub(crate) fn side_tables(&self, committed: usize) -> Vec<(&'static str, usize)> {
        let scaled = |&(name, element, span): &(_, usize, usize)| (name, committed.div_ceil(span) * element);
        let mut tables: Vec<_> = self.table_scales.lock().iter().map(scaled).collect();
        tables.push(("remembered set", self.remembered.bytes(self.range().start)));
        tables.extend(self.pool.iter().map(|pool| ("pool bitmaps", pool.bitmap_bytes())));
        tables.extend(self.layout.header.hash.is_none().then(|| ("identity hashes", self.hashes.bytes())));
        tables
    }

    /// Under `--verify-heap`, overwrites freed memory so that a stale reference cannot pass for a good one.
    pub fn poison(&self, freed: Range<usize>) {
        if self.verifying && !freed.is_empty() {
            self.bodies.fill(freed, POISON);
        }
    }

    /// Gives the pages of free memory back to the system.
    pub fn release(&self, free: Range<usize>) {
        self.bodies.release(free);
    }

    /// Adds to a count that `--count` reports.
    pub fn count(&self, event: Event, amount: u64) {
        self.counts[event as usize].fetch_add(amount, Relaxed);
    }
}

/// The indices of a table over `range`, which includes the whole of its last huge page.
fn indices(range: &Range<usize>, span: usize) -> Range<usize> {
    range.start / span..range.end.next_multiple_of(crate::memory::HUGE_PAGE).div_ceil(span) + 1
}
