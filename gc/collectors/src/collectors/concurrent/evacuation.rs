//! Sweeping, choosing the regions to evacuate, and updating what refers to them.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use tenure_heap::{Cause, Extent, World};

use super::pages::Purpose;
use super::relocation::builder;
use super::{Shared, protocol};
use crate::memory::{KB, MarkBitmap, PAGE, prefetch};
use crate::trace::{REGION, region_span};
use crate::{Control, Env, Event, Objects};

/// A region is worth evacuating if that frees this much more than sweeping has.
const MIN_GAIN: usize = REGION / 8;
/// An evacuation is worth starting if it adds this fraction to the free memory.
const MIN_TOTAL_GAIN_DIVISOR: usize = 8;

/// A region that could be evacuated.
struct Candidate {
    /// All of it but the live runs that cross its ends, which might be single objects.
    from: Range<usize>,
    live: usize,
    /// The dead bytes in its taken pages.
    gain: usize,
}

/// What a sweep has found.
#[derive(Default)]
pub struct Survey {
    candidates: Vec<Candidate>,
    /// The marked bytes, new objects included.
    pub live: usize,
}

fn marked_bytes(env: &Env, region: usize) -> usize {
    let words = region_span(region).step_by(MarkBitmap::WORD_SPAN);
    env.objects.specialise(
        #[inline(always)]
        |_| 8 * words.map(|address| env.marks.word(address).load(Relaxed).count_ones() as usize).sum::<usize>(),
    )
}

/// The end of the run of marks that reaches into `span` from below, or its start if none does. Old copies never do.
fn after_incoming_run(shared: &Shared, marks: MarkBitmap, span: Range<usize>) -> usize {
    let is_incoming = marks.is_marked(span.start - 8) && !shared.relocation.moves(span.start - 8);
    if is_incoming { marks.find(span, false) } else { span.start }
}

impl Survey {
    /// Frees every dead pool entry and every empty page, and finds the regions that are sparse.
    pub fn sweep(shared: &Shared, heap: Control, cause: Cause) -> Self {
        let (env, mut survey) = (heap.env(), Self::default());
        let (marks, bodies) = (env.marks, env.range());
        // Entries go first. Once a dead body's page is reused, it is marked.
        if let Some(pool) = &env.pool {
            let keep = |_: Objects, _, body| !bodies.contains(&body) || marks.is_marked(body);
            pool.retain(env, |work| heap.exclusive(work), keep);
        }
        let min_gain = match cause {
            Cause::Stress => 0,
            Cause::Explicit => PAGE,
            _ => MIN_GAIN,
        };
        let extent = shared.pages.lock().extent();
        for region in extent.start / REGION..extent.end / REGION {
            let (span, marked) = (region_span(region), marked_bytes(env, region));
            survey.live += marked;
            let mut pages = shared.pages.lock();
            pages.sweep(env, region);
            if pages.is_fresh(region) || pages.occupied(region) < marked + min_gain {
                continue;
            }
            let gain = pages.occupied(region) - marked;
            drop(pages);
            let outgoing = || marks.runs(span.clone(), true).last().filter(|run| run.end == span.end);
            let end = marks.is_marked(span.end).then(outgoing).flatten().map_or(span.end, |run| run.start);
            let from = after_incoming_run(shared, marks, span.clone())..end;
            if let Some(live) = marked.checked_sub(REGION - from.len()).filter(|&live| live > 0 && !from.is_empty()) {
                survey.candidates.push(Candidate { from, live, gain });
            }
        }
        survey
    }

    /// Condemns the regions that free the most for the least copying, and sets aside the memory for their objects.
    /// It gives their moving parts, and the bytes that it would have liked to have for them.
    pub fn choose(mut self, shared: &Shared, env: &Env, cause: Cause) -> (Vec<Range<usize>>, usize) {
        let room = env.max_bytes.saturating_sub(shared.reading(env).occupied());
        let total_gain: usize = self.candidates.iter().map(|it| it.gain).sum();
        if cause == Cause::Allocation && total_gain < room / MIN_TOTAL_GAIN_DIVISOR {
            return (Vec::new(), 0);
        }
        let wanted = self.candidates.iter().map(|it| it.live).sum();
        self.candidates.sort_by_key(|it| (it.live << 8) / it.gain.max(1));
        // The program must go on allocating meanwhile, and will not have the free pages of condemned regions.
        let mut budget = room.saturating_sub(shared.pacer.lock().program_need()).clamp(room / 3, room - room / 4);
        self.candidates.retain(|it| {
            let (region, mut pages) = (it.from.start / REGION, shared.pages.lock());
            let cost = it.live + REGION - pages.occupied(region);
            let is_chosen = cost <= budget && pages.withdraw(region);
            budget -= if is_chosen { cost } else { 0 };
            is_chosen
        });
        // Objects keep their order, and so their neighbours.
        self.candidates.sort_by_key(|it| it.from.start);
        self.candidates.retain(|it| {
            let to = shared.pages.lock().take(env, it.live, it.live, Purpose::Evacuation);
            match &to {
                Some(to) => {
                    // The first touch of a page is slow, and should fall neither in a pause nor in a barrier.
                    [to.start, to.end - 8].into_iter().for_each(|at| env.objects.word(at).store(0, Relaxed));
                    shared.relocation.condemn(it.from.clone(), to.start);
                }
                None => shared.pages.lock().sweep(env, it.from.start / REGION),
            }
            to.inspect(|to| env.count(Event::CopiedBytes, to.len() as u64)).is_some()
        });
        (self.candidates.into_iter().map(|it| it.from).collect(), wanted)
    }
}

/// In the pause that starts an evacuation: from now on the program holds only new copies.
pub fn forward_roots(shared: &Shared, env: &Env, world: &dyn World) {
    if env.pool.is_none() {
        let mut roots = Vec::new();
        (0..world.root_parts()).for_each(|part| world.roots(part, Extent::All, &mut roots));
        for slot in roots.into_iter().filter(|slot| !slot.get().is_null()) {
            slot.set(shared.relocation.forward_reference(slot.get(), 0));
        }
    }
}

/// Once all has been copied, updates the pool or, if there is none, the weak roots and every slot.
pub fn update(shared: &Shared, heap: Control) {
    let (env, relocation, bodies) = (heap.env(), &*shared.relocation, heap.env().range());
    if let Some(pool) = &env.pool {
        return pool.retain(
            env,
            |work| heap.exclusive(work),
            #[inline(always)]
            |objects, entry, body| {
                if let Some(to) = bodies.contains(&body).then(|| relocation.destination(body)).flatten() {
                    objects.set_entry_body(entry, to);
                }
                true
            },
        );
    }
    heap.host().update_weak_roots(&|object| relocation.future_reference(object));
    // What has been allocated since the evacuation began is unmarked, and holds only new references.
    let extent = shared.pages.lock().extent();
    env.workers.for_each(extent.len() / REGION, &|task| {
        env.objects.specialise(
            #[inline(always)]
            |objects| update_region(shared, objects, env.marks, extent.start / REGION + task, extent.end),
        );
    });
}

/// Updates the slots in the runs of marks that start in a region, but for those of old copies.
#[inline(always)]
fn update_region(shared: &Shared, objects: Objects, marks: MarkBitmap, region: usize, limit: usize) {
    let (span, relocation) = (region_span(region), &*shared.relocation);
    let mut body = after_incoming_run(shared, marks, span.clone());
    loop {
        body = marks.find(body.min(span.end)..span.end, true);
        if body == span.end {
            return;
        }
        if relocation.moves(body) {
            body = relocation.moving_part(body).end;
            continue;
        }
        let end = marks.find(body..limit, false);
        while body < end {
            let descriptor = objects.descriptor(body);
            prefetch(body + KB);
            objects.each_slot(
                descriptor,
                body,
                #[inline(always)]
                |slot| {
                    let old = objects.load(slot);
                    if !old.is_null()
                        && let Some(to) = relocation.destination(objects.target(old))
                    {
                        protocol::replace(&mut builder(), objects.width(), slot as u64, old.0, objects.reference(to).0);
                    }
                },
            );
            body += objects.size(descriptor, body);
        }
    }
}
