//! The checker behind `--verify-heap`.
//!
//! It shares no logic with the tracers: it walks the heap from the roots, one object at a time, using the shapes as
//! they were declared and the locator as the program uses it.

use std::fmt::Write;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenure_heap::{
    Builder, ClassId, Execute, ExecuteAccess, Extent, FieldKind, Form, Memory, Mutator, Ref, Shape, Width, World,
};

use super::env::POISON;
use crate::{Collector, Env};

/// The steps of a path that a report shows at each end.
const PATH_ENDS: usize = 6;

/// When a check runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Moment {
    Before,
    After(&'static str),
}

/// How the walk first came to an object.
#[derive(Clone, Copy)]
enum Edge {
    Root(&'static str),
    Slot { holder: usize, offset: usize },
}

struct Visited {
    class: ClassId,
    body: usize,
    bytes: usize,
    edge: Edge,
}

/// A set of numbers that lie close together.
#[derive(Default)]
struct Set(FxHashMap<u64, [u64; 8]>);

impl Set {
    /// Gives true if `number` is new.
    fn insert(&mut self, number: u64) -> bool {
        let (word, bit) = (&mut self.0.entry(number / 512).or_default()[number as usize / 64 % 8], 1 << (number % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    }
}

pub(super) struct Checker<'a> {
    env: &'a Env,
    world: &'a dyn World,
    collector: &'a dyn Collector,
    access: &'a dyn ExecuteAccess,
    moment: Moment,
    shapes: Vec<Option<Arc<Shape>>>,
    /// Absorbs what the accesses count.
    mutator: Box<Mutator>,
    visited: Vec<Visited>,
    /// The references that have been visited, and the 8-byte words that their bodies take.
    seen: Set,
    occupied: Set,
}

impl<'a> Checker<'a> {
    /// Walks the heap, and panics with a report if it is damaged.
    pub fn check(
        env: &'a Env,
        world: &'a dyn World,
        collector: &'a dyn Collector,
        access: &'a dyn ExecuteAccess,
        moment: Moment,
    ) {
        let (shapes, mutator) = (env.shapes.declared.lock().clone(), Box::default());
        let (visited, seen, occupied) = Default::default();
        let mut checker = Self { env, world, collector, access, moment, shapes, mutator, visited, seen, occupied };
        if let Err(report) = checker.walk() {
            match moment {
                Moment::Before => panic!("heap verification failed before a collection: {report}"),
                Moment::After(kind) => panic!("heap verification failed after a {kind} collection: {report}"),
            }
        }
    }

    fn walk(&mut self) -> Result<(), String> {
        let (mut strong, mut weak) = (Vec::new(), Vec::new());
        (0..self.world.root_parts()).for_each(|part| self.world.roots(part, Extent::All, &mut strong));
        self.world.weak_roots(Extent::All, &mut weak);
        let mut scanned = 0;
        for (name, roots) in [("a root", strong), ("a weak root", weak)] {
            roots.iter().try_for_each(|slot| self.reach(slot.get(), Edge::Root(name)).map(drop))?;
            while scanned < self.visited.len() {
                self.scan(scanned)?;
                scanned += 1;
            }
        }
        Ok(())
    }

    fn read(&self, width: Width, address: usize) -> u64 {
        // SAFETY: every address read has been found to lie in an allocated body or entry.
        unsafe { Execute::new(self.mutator()) }.load(Memory::Shared, width, address as u64, 0)
    }

    fn mutator(&self) -> *mut Mutator {
        std::ptr::from_ref(&*self.mutator).cast_mut()
    }

    fn scan(&mut self, holder: usize) -> Result<(), String> {
        let (layout, Visited { class, body, .. }) = (self.env.layout, &self.visited[holder]);
        let (body, shape) = (*body, self.shapes[class.0 as usize].clone());
        let mut check = |offset: usize| {
            let (edge, slot) = (Edge::Slot { holder, offset }, body + offset);
            let value = Ref(self.read(layout.references, slot));
            let young_start = self.env.barrier_boundary();
            let to_young = self.reach(value, edge)?.is_some_and(|target| target >= young_start);
            if to_young && slot < young_start && !self.env.remembered.contains(slot) {
                let cause = self.blame("a store skipped the write barrier", "the collector did not remember the slot");
                return Err(self.report(edge, value, "is young, but the old slot is not remembered", cause));
            }
            Ok(())
        };
        match shape.as_ref().map(|shape| &shape.form) {
            Some(Form::Instance { references, referent, .. }) => references
                .iter()
                .copied()
                .chain(referent.map(|field| field.offset))
                .try_for_each(|at| check(at as usize)),
            Some(Form::Array(FieldKind::Reference)) => {
                // SAFETY: the body has been found to be allocated.
                let length = layout.array_length(&mut unsafe { Execute::new(std::ptr::null_mut()) }, body as u64);
                (0..length as usize).try_for_each(|index| check(layout.element_offset(layout.references, index)))
            }
            _ => Ok(()),
        }
    }

    /// Checks a reference, queues its object if it is new, and gives its body.
    fn reach(&mut self, object: Ref, edge: Edge) -> Result<Option<usize>, String> {
        if object.is_null() {
            return Ok(None);
        }
        let (class, body, bytes) = self.inspect(object).map_err(|fault| {
            let before = match edge {
                Edge::Root(_) => "a reference was held across a collection without being rooted",
                Edge::Slot { .. } => "a stale reference was stored, or something wrote past the end of an object",
            };
            let after = "the collector did not trace or update this slot, perhaps because a barrier missed a store";
            self.report(edge, object, fault, self.blame(before, after))
        })?;
        if self.seen.insert(object.0) {
            if !(body / 8..(body + bytes) / 8).all(|word| self.occupied.insert(word as u64)) {
                let other =
                    self.visited.iter().find(|other| other.body < body + bytes && body < other.body + other.bytes);
                let fault = format!("overlaps {}", other.map(|other| self.describe(other)).unwrap_or_default());
                return Err(self.report(edge, object, &fault, "memory was reused while it was still live"));
            }
            self.visited.push(Visited { class, body, bytes, edge });
        }
        Ok(Some(body))
    }

    /// The class, body and size of an object, or what is wrong with it.
    fn inspect(&self, object: Ref) -> Result<(ClassId, usize, usize), &'static str> {
        let (env, layout) = (self.env, &self.env.layout);
        let require = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
        let allocated = |address| env.range().contains(&address) && self.collector.holds(env, address);
        let named = env.encoding.base.wrapping_add((object.0 as usize) << env.encoding.shift);
        let body = match &env.pool {
            Some(pool) => {
                require(pool.holds(named), "names no entry that is in use")?;
                let address = named + (layout.entry_bytes - layout.references.bytes()) as usize;
                env.body_encoding
                    .base
                    .wrapping_add((self.read(layout.references, address) as usize) << env.body_encoding.shift)
            }
            None => named,
        };
        require(body.is_multiple_of(8) && env.range().contains(&body), "points outside the heap")?;
        require(allocated(body), "points to memory that has been freed")?;
        let poisoned = self.read(Width::W64, body) == u64::from_ne_bytes([POISON; 8]);
        require(!(poisoned && layout.header_in_body), "points to memory that has been freed and poisoned")?;
        // SAFETY: the reference names allocated memory.
        let (located, class) =
            unsafe { (self.access.locate(self.mutator(), object), self.access.class_of(self.mutator(), object)) };
        require(located as usize == body, "is located somewhere other than where the collector put it")?;
        let bytes = match self.shapes.get(class.0 as usize).and_then(Option::as_ref).map(|shape| &shape.form) {
            Some(Form::Instance { bytes, .. }) => *bytes as usize,
            Some(Form::Array(element)) => {
                let length = self.read(Width::W32, body + layout.first_offset() as usize) as usize;
                layout.element_offset(layout.width(*element), length).next_multiple_of(8)
            }
            None => return Err("has a header that names no class"),
        };
        require(allocated(body + bytes - 8), "runs past the end of allocated memory")?;
        Ok((class, body, bytes))
    }

    fn blame(&self, before: &'static str, after: &'static str) -> &'static str {
        if self.moment == Moment::Before { before } else { after }
    }

    fn describe(&self, visited: &Visited) -> String {
        format!("{} at {:#x}", self.world.class_name(visited.class), visited.body)
    }

    fn report(&self, last: Edge, value: Ref, fault: &str, cause: &str) -> String {
        let edges = std::iter::successors(Some(last), |edge| match *edge {
            Edge::Root(_) => None,
            Edge::Slot { holder, .. } => Some(self.visited[holder].edge),
        });
        let name = |edge: &Edge| match *edge {
            Edge::Root(name) => name.to_owned(),
            Edge::Slot { holder, offset } => {
                format!("the slot at offset {offset} of {}", self.describe(&self.visited[holder]))
            }
        };
        let edges: Vec<Edge> = edges.collect();
        let mut report = format!("{} holds {:#x}, which {fault}\n  path:", name(&last), value.0);
        for (step, edge) in edges.iter().rev().enumerate() {
            if step < PATH_ENDS || step + PATH_ENDS >= edges.len() {
                let _ = write!(report, "\n    {}", name(edge));
            } else if step == PATH_ENDS {
                let _ = write!(report, "\n    ({} more)", edges.len() - 2 * PATH_ENDS);
            }
        }
        report + "\n  likely cause: " + cause
    }
}
