//! The builder that emits an access into a compiler's intermediate form.

use crate::{Access, Binary, Builder, Compare, Fresh, Guarantees, Memory, Place, SlowPath, Width};

/// A value or a condition in the compiler's form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node(pub u32);

/// What a compiler implements: [`Builder`], without generics.
#[allow(missing_docs)]
pub trait Backend {
    fn constant(&mut self, value: u64) -> Node;
    fn mutator(&mut self) -> Node;
    fn binary(&mut self, op: Binary, left: Node, right: Node) -> Node;
    fn compare(&mut self, op: Compare, left: Node, right: Node) -> Node;
    fn select(&mut self, condition: Node, then: Node, otherwise: Node) -> Node;
    fn load(&mut self, memory: Memory, width: Width, address: Node, offset: i32) -> Node;
    fn store(&mut self, memory: Memory, width: Width, address: Node, offset: i32, value: Node);
    fn compare_exchange(&mut self, width: Width, address: Node, expected: Node, new: Node) -> Node;
    fn slow_call(&mut self, path: SlowPath, arguments: &[Node]) -> Node;
    /// Opens code that runs only if `condition` holds. Branches nest. One with no `otherwise` has no result.
    fn begin_branch(&mut self, condition: Node, likely: bool, otherwise: Option<Node>);
    /// Closes the innermost branch, and gives `result` if it ran and its `otherwise` if not.
    fn end_branch(&mut self, result: Option<Node>) -> Option<Node>;
    /// Leaves for the current operation's slow path unless `condition` holds.
    fn require(&mut self, condition: Node);
}

/// The [`Builder`] that emits.
pub struct Emit<'a>(pub &'a mut dyn Backend);

impl Builder for Emit<'_> {
    type Value = Node;
    type Condition = Node;

    fn constant(&mut self, value: u64) -> Node {
        self.0.constant(value)
    }

    fn mutator(&mut self) -> Node {
        self.0.mutator()
    }

    fn binary(&mut self, op: Binary, left: Node, right: Node) -> Node {
        self.0.binary(op, left, right)
    }

    fn compare(&mut self, op: Compare, left: Node, right: Node) -> Node {
        self.0.compare(op, left, right)
    }

    fn select(&mut self, condition: Node, then: Node, otherwise: Node) -> Node {
        self.0.select(condition, then, otherwise)
    }

    fn load(&mut self, memory: Memory, width: Width, address: Node, offset: i32) -> Node {
        self.0.load(memory, width, address, offset)
    }

    fn store(&mut self, memory: Memory, width: Width, address: Node, offset: i32, value: Node) {
        self.0.store(memory, width, address, offset, value);
    }

    fn compare_exchange(&mut self, width: Width, address: Node, expected: Node, new: Node) -> Node {
        self.0.compare_exchange(width, address, expected, new)
    }

    fn slow_call(&mut self, path: SlowPath, arguments: &[Node]) -> Node {
        self.0.slow_call(path, arguments)
    }

    fn branch(&mut self, condition: Node, likely: bool, then: impl FnOnce(&mut Self) -> Node, otherwise: Node) -> Node {
        self.0.begin_branch(condition, likely, Some(otherwise));
        let result = then(self);
        self.0.end_branch(Some(result)).expect("the branch has a result")
    }

    fn unlikely(&mut self, condition: Node, then: impl FnOnce(&mut Self)) {
        self.0.begin_branch(condition, false, None);
        then(self);
        self.0.end_branch(None);
    }

    fn require(&mut self, condition: Node) -> Option<()> {
        self.0.require(condition);
        Some(())
    }
}

/// An [`Access`], erased into an emitter. Each method is its namesake there.
#[allow(missing_docs)]
pub trait EmitAccess: Send + Sync {
    fn guarantees(&self) -> Guarantees;
    fn locate(&self, b: &mut Emit, object: Node) -> Node;
    fn header(&self, b: &mut Emit, object: Node) -> Node;
    fn load(&self, b: &mut Emit, place: Place<Node>) -> Node;
    fn store(&self, b: &mut Emit, place: Place<Node>, value: Node);
    fn compare_exchange(&self, b: &mut Emit, place: Place<Node>, expected: Node, new: Node) -> Node;
    fn keep_alive(&self, b: &mut Emit, value: Node) -> Node;
    /// `None` if the heap has no fast path.
    fn allocate(&self, b: &mut Emit, class: Node, bytes: Node) -> Option<Fresh<Node>>;
}

impl<A: Access> EmitAccess for A {
    fn guarantees(&self) -> Guarantees {
        Access::guarantees(self)
    }

    fn locate(&self, b: &mut Emit, object: Node) -> Node {
        Access::locate(self, b, object)
    }

    fn header(&self, b: &mut Emit, object: Node) -> Node {
        Access::header(self, b, object)
    }

    fn load(&self, b: &mut Emit, place: Place<Node>) -> Node {
        Access::load(self, b, place)
    }

    fn store(&self, b: &mut Emit, place: Place<Node>, value: Node) {
        Access::store(self, b, place, value);
    }

    fn compare_exchange(&self, b: &mut Emit, place: Place<Node>, expected: Node, new: Node) -> Node {
        Access::compare_exchange(self, b, place, expected, new)
    }

    fn keep_alive(&self, b: &mut Emit, value: Node) -> Node {
        Access::keep_alive(self, b, value)
    }

    fn allocate(&self, b: &mut Emit, class: Node, bytes: Node) -> Option<Fresh<Node>> {
        Access::allocate(self, b, class, bytes)
    }
}
