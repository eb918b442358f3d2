//! Parallel sliding compaction, in the manner of Kermany and Petrank's Compressor.
//!
//! A body's new address is the sum of the live bytes before it, which the mark bitmap and an offset table give
//! without reading the body. So one pass does everything: a worker takes the next region, fixes its slots while it is
//! in the cache, waits until the regions that it will overwrite have left, and moves its live runs whole. Under
//! handles there are no slots to fix, and the pool is forwarded instead.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU16, AtomicUsize};

use tenure_heap::{Ref, SettingsError};

use super::{Backoff, Marker};
use crate::memory::{KB, MarkBitmap, Table, Zeroable, prefetch};
use crate::{Descriptor, Env, Event, Kind, Objects, Pause};

/// The unit of parallel work. It fits in a core's own cache, and its count of 8-byte words fits in 16 bits.
pub(crate) const REGION: usize = 256 * KB;
/// The slots that a worker gathers before it fixes them.
const BATCH: usize = 256;
/// The roots that a worker fixes at a time.
const ROOT_CHUNK: usize = 4096;

/// What is known of a region.
struct Region {
    live: AtomicUsize,
    /// Set while its live data has yet to move.
    occupied: AtomicBool,
    /// The live body that starts before the region and reaches into it, if `straddler` is not zero. Marking records
    /// it, since the header may be gone by the time that the region is fixed.
    straddler: AtomicUsize,
    straddler_end: AtomicUsize,
    straddler_descriptor: AtomicPtr<Descriptor>,
}

// SAFETY: every field is an atomic that may be zero.
unsafe impl Zeroable for Region {}

/// The map from old addresses to new.
#[derive(Clone, Copy)]
pub(crate) struct Forwarding {
    marks: MarkBitmap,
    /// For each region, where its first live byte goes.
    pub destinations: Table<AtomicUsize>,
    /// For each bitmap word, the live 8-byte words before it in its region.
    offsets: Table<AtomicU16>,
}

impl Forwarding {
    /// Fills in a region's part of the offset table, and gives its live bytes.
    pub fn summarise(self, objects: Objects, index: usize) -> usize {
        let Self { marks, offsets, .. } = self;
        8 * objects.specialise(
            #[inline(always)]
            |_| {
                span(index).step_by(MarkBitmap::WORD_SPAN).fold(0, |live, address| {
                    offsets.at(address / MarkBitmap::WORD_SPAN).store(live as u16, Relaxed);
                    live + marks.word(address).load(Relaxed).count_ones() as usize
                })
            },
        )
    }

    /// The new address of the marked word at `old`.
    #[inline(always)]
    pub fn address(self, old: usize) -> usize {
        let below = self.marks.word(old).load(Relaxed) & ((1 << MarkBitmap::bit(old)) - 1);
        let words = usize::from(self.offsets.at(old / MarkBitmap::WORD_SPAN).load(Relaxed));
        self.destinations.at(old / REGION).load(Relaxed) + 8 * (words + below.count_ones() as usize)
    }

    /// Fixes a slot under a locator with no pool. Whatever lies below `first_moved` stays, as null does.
    #[inline(always)]
    fn fix(self, objects: Objects, first_moved: Ref, slot: usize) {
        let object = objects.load(slot);
        if object >= first_moved {
            objects.store(slot, objects.reference(self.address(objects.target(object))));
        }
    }
}

/// Slots that need fixing. Sorting them from the rest first leaves both loops free of unpredictable branches.
struct Batch<'a> {
    slots: &'a mut [usize; BATCH],
    count: usize,
    forwarding: Forwarding,
    objects: Objects,
    first_moved: Ref,
}

impl Batch<'_> {
    #[inline(always)]
    fn add(&mut self, slot: usize) {
        self.slots[self.count % BATCH] = slot;
        self.count += usize::from(self.objects.load(slot) >= self.first_moved);
        if self.count == BATCH {
            self.flush();
        }
    }

    #[inline(always)]
    fn flush(&mut self) {
        for &slot in self.slots.iter().take(std::mem::take(&mut self.count)) {
            self.forwarding.fix(self.objects, Ref::NULL, slot);
        }
    }
}

/// Marks the heap and slides what is live towards one end, keeping its order.
pub struct Compactor {
    pub(crate) forwarding: Forwarding,
    regions: Table<Region>,
}

impl Compactor {
    /// A compactor for any part of the heap.
    pub fn new(env: &Env) -> Result<Self, SettingsError> {
        let destinations = env.side_table("region destinations", REGION)?;
        let offsets = env.side_table("offset table", MarkBitmap::WORD_SPAN)?;
        let regions = env.side_table("regions", REGION)?;
        Ok(Self { forwarding: Forwarding { marks: env.marks, destinations, offsets }, regions })
    }

    /// Records a marked body, if it crosses into another region.
    #[inline]
    pub(super) fn note_body(&self, objects: Objects, descriptor: &Descriptor, body: Range<usize>) {
        for index in body.start / REGION + 1..body.end.div_ceil(REGION) {
            let region = self.regions.at(index);
            let is_array = descriptor.kind() == Kind::References;
            region.straddler.store(body.start, Relaxed);
            // An array's padding is not a slot.
            let end = if is_array { objects.elements(descriptor, body.start).end } else { body.end };
            region.straddler_end.store(end, Relaxed);
            region.straddler_descriptor.store(std::ptr::from_ref(descriptor).cast_mut(), Relaxed);
        }
    }

    /// Collects the whole heap, all of whose bodies lie in the ascending `ranges`. What is live ends up packed from
    /// `floor`, which is not above the first range. It gives the end of that data and, to within a region, the bytes
    /// of it that came from the later ranges.
    pub fn collect(&self, pause: &mut Pause, ranges: &[Range<usize>], floor: usize) -> (usize, usize) {
        let env = pause.env;
        let mut reached = Marker::mark_heap(pause, Some(self));

        let indices = ranges.iter().filter(|range| !range.is_empty());
        let mut regions: Vec<_> = indices.flat_map(|range| range.start / REGION..range.end.div_ceil(REGION)).collect();
        regions.dedup();
        env.workers.for_each(regions.len(), &|task| self.summarise(env, regions[task]));
        regions.retain(|&index| self.regions.at(index).live.load(Relaxed) > 0);
        let mut top = floor;
        for &index in &regions {
            self.forwarding.destinations.at(index).store(top, Relaxed);
            top += self.regions.at(index).live.load(Relaxed);
        }
        let first_later = regions.iter().find(|&&index| index * REGION >= ranges[0].end);
        let later = first_later.map_or(0, |&index| top - self.forwarding.destinations.at(index).load(Relaxed));
        // The dense prefix ends at the first dead word.
        let dense_end = env.marks.find(floor..top, false);
        pause.end_phase("summarise");

        let (objects, forwarding) = (env.objects, self.forwarding);
        if let Some(pool) = &env.pool {
            pool.sweep(
                env,
                #[inline(always)]
                move |body| forwarding.address(body),
            );
            pause.end_phase("forward pool");
        } else if dense_end < top {
            let first_moved = objects.reference(dense_end);
            let chunks: Vec<_> = reached.roots.iter().flat_map(|roots| roots.chunks(ROOT_CHUNK)).collect();
            env.workers.for_each(chunks.len(), &|task| {
                chunks[task].iter().for_each(|slot| forwarding.fix(objects, first_moved, slot.address()));
            });
            for reference in &mut reached.pending {
                *reference = objects.reference(forwarding.address(objects.target(*reference)));
            }
            pause.end_phase("fix roots");
        }
        if dense_end < top {
            env.workers.for_each(regions.len(), &|task| self.compact(env, regions[task], dense_end));
        }
        env.workers.for_each(regions.len(), &|task| {
            env.marks.clear(span(regions[task]));
            self.regions.clear(regions[task]..regions[task] + 1);
        });
        ranges.iter().for_each(|range| env.poison(range.start.max(top)..range.end));
        env.count(Event::CopiedBytes, (top - dense_end) as u64);
        pause.world.enqueue(&reached.pending);
        pause.end_phase("compact");
        (top, later)
    }

    fn summarise(&self, env: &Env, index: usize) {
        if env.marks.find(span(index), true) == span(index).end {
            return;
        }
        self.regions.at(index).live.store(self.forwarding.summarise(env.objects, index), Relaxed);
        self.regions.at(index).occupied.store(true, Relaxed);
    }

    fn compact(&self, env: &Env, index: usize, dense_end: usize) {
        let (objects, region) = (env.objects, self.regions.at(index));
        if !objects.is_pooled() {
            self.fix_region(env, index, objects.reference(dense_end));
        }
        let mut to = self.forwarding.destinations.at(index).load(Relaxed);
        // Regions are taken in order, so each of these is done or in another worker's hands.
        for earlier in to / REGION..index.min((to + region.live.load(Relaxed)).div_ceil(REGION)) {
            let mut backoff = Backoff::default();
            // Acquire: that region's reads come before these writes.
            while self.regions.at(earlier).occupied.load(Acquire) {
                backoff.wait();
            }
        }
        for run in env.marks.runs(span(index), true) {
            if run.start != to {
                objects.slide(run.clone(), to);
            }
            to += run.len();
        }
        region.occupied.store(false, Release);
    }

    /// Fixes the slots that lie in a region, and reads nothing outside it.
    fn fix_region(&self, env: &Env, index: usize, first_moved: Ref) {
        let (forwarding, mut whole) = (self.forwarding, span(index));
        if let Some(body) = self.fix_straddler(env.objects, index, span(index), first_moved) {
            whole.start = body.end;
        }
        if whole.start < whole.end
            && let Some(body) = self.fix_straddler(env.objects, index + 1, span(index), first_moved)
        {
            whole.end = body.start;
        }
        env.objects.specialise(
            #[inline(always)]
            move |objects| {
                if objects.is_pooled() {
                    return;
                }
                let mut batch = Batch { slots: &mut [0; BATCH], count: 0, forwarding, objects, first_moved };
                for run in forwarding.marks.runs(whole, true) {
                    let mut body = run.start;
                    while body < run.end {
                        let descriptor = objects.descriptor(body);
                        // While the class repeats, the next body's address does not wait for this one's header.
                        loop {
                            prefetch(body + 2 * KB);
                            objects.each_slot(
                                descriptor,
                                body,
                                #[inline(always)]
                                |slot| batch.add(slot),
                            );
                            body += objects.size(descriptor, body);
                            if body >= run.end || !objects.is_instance(body, descriptor) {
                                break;
                            }
                        }
                    }
                }
                batch.flush();
            },
        );
    }

    /// Fixes the slots in `within` of the body that reaches into region `index`, and gives that body.
    fn fix_straddler(
        &self,
        objects: Objects,
        index: usize,
        within: Range<usize>,
        first_moved: Ref,
    ) -> Option<Range<usize>> {
        let region = self.regions.at(index);
        // SAFETY: if it is not null, `note_body` stored a descriptor, which lasts as long as the heap.
        let descriptor = unsafe { region.straddler_descriptor.load(Relaxed).as_ref() }?;
        let (body, end) = (region.straddler.load(Relaxed), region.straddler_end.load(Relaxed));
        let forwarding = self.forwarding;
        if descriptor.kind() == Kind::References {
            let slots = within.start.max(body + descriptor.fixed_bytes())..within.end.min(end);
            objects.specialise(
                #[inline(always)]
                move |objects| {
                    let mut batch = Batch { slots: &mut [0; BATCH], count: 0, forwarding, objects, first_moved };
                    objects.each_slot_in(
                        slots,
                        #[inline(always)]
                        |slot| batch.add(slot),
                    );
                    batch.flush();
                },
            );
        } else {
            objects.each_slot(descriptor, body, |slot| {
                if within.contains(&slot) {
                    forwarding.fix(objects, first_moved, slot);
                }
            });
        }
        Some(body..end.next_multiple_of(8))
    }
}

/// The addresses of a region.
pub(crate) fn span(region: usize) -> Range<usize> {
    region * REGION..(region + 1) * REGION
}
