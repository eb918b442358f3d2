//! The graph: nodes, blocks, and the interpreter states that deoptimisation restores.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Op, Scalar, Type};

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident => $field:ident: $data:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            /// Its position in a side table.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$name> for Graph {
            type Output = $data;
            fn index(&self, id: $name) -> &$data {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$name> for Graph {
            fn index_mut(&mut self, id: $name) -> &mut $data {
                &mut self.$field[id.index()]
            }
        }
    )*};
}

indices! {
    /// A [`Node`], and its result.
    Value => nodes: Node;
    /// A basic block.
    Block => blocks: BlockData;
    /// A [`State`].
    StateId => states: State;
}

/// A place in the source program, inlining included. Only the front end knows what it names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site(pub u32);

/// A node's operands.
pub type Operands = SmallVec<[Value; 4]>;

/// What is known of a reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// The id of a class of which it is an instance unless it is null, or zero.
    pub class: u32,
    /// Whether `class` is the very id in its header.
    pub exact: bool,
    /// Whether it is never null.
    pub non_null: bool,
}

impl Stamp {
    /// An object of exactly this class.
    pub fn exactly(class: u32) -> Self {
        Self { class, exact: true, non_null: true }
    }

    /// An instance of this class, or null.
    pub fn instance_of(class: u32) -> Self {
        Self { class, exact: false, non_null: false }
    }
}

/// An operation with its operands.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it does.
    pub op: Op,
    /// The type of its result.
    pub ty: Type,
    /// Its operands.
    pub args: Operands,
    /// Where it came from.
    pub site: Site,
    /// How the interpreter carries on, if compiled code is left here.
    pub state: Option<StateId>,
    /// What holds for the result everywhere.
    pub stamp: Stamp,
}

impl Node {
    /// A node with no site, state or stamp.
    pub fn new(op: Op, ty: Type, args: &[Value]) -> Self {
        Self { op, ty, args: args.into(), site: Site::default(), state: None, stamp: Stamp::default() }
    }
}

/// Where an interpreter frame carries on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    /// At the site's instruction.
    At,
    /// After it, with its result. Its operands have been popped.
    After,
}

/// One interpreter frame.
#[derive(Clone, Debug)]
pub struct State {
    /// The method and instruction.
    pub site: Site,
    /// Where to carry on, unless an exception is pending.
    pub resume: Resume,
    /// Whether an exception needs the interpreter: this frame or one outside it has a handler or holds a lock, for
    /// which no code was compiled.
    pub catches: bool,
    /// The frame into which this one was inlined.
    pub caller: Option<StateId>,
    /// The live slots, as the front end numbers them.
    pub slots: Vec<(u32, Value)>,
    /// The removed allocations that this frame and its callers use. Only the innermost frame has any.
    pub objects: Vec<Snapshot>,
}

impl State {
    /// The values of this frame and of its objects.
    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let parts = self
            .objects
            .iter_mut()
            .flat_map(|Snapshot { fields, locks, .. }| fields.iter_mut().map(|(.., value)| value).chain([locks]));
        self.slots.iter_mut().map(|(_, value)| value).chain(parts)
    }
}

/// The contents of an [`Op::Virtual`] at one point.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    /// The object.
    pub object: Value,
    /// The offset of a field or the index of an element, its form, and its value. The rest are zero.
    pub fields: Vec<(i32, Scalar, Value)>,
    /// How many times its monitor is held.
    pub locks: Value,
}

/// How a block ends. Only a jump leads to a block that has parameters or other predecessors.
#[derive(Clone, Debug, Default)]
pub enum End {
    /// Control never gets here.
    #[default]
    Unreachable,
    /// To a block, with a value for each of its parameters.
    Jump(Block, Vec<Value>),
    /// To the first block if the condition holds, and to the second if not.
    Branch(Value, [Block; 2]),
    /// By an int. Each pair is a key, in ascending order, and its place among the blocks. Other keys take the first.
    Switch(Value, Vec<(i32, u32)>, Vec<Block>),
    /// To the first block if the call that is the last node returns, and to the second if it throws.
    Catch([Block; 2]),
    /// To the caller.
    Return(Option<Value>),
}

impl End {
    /// The blocks that may follow.
    pub fn successors(&self) -> &[Block] {
        match self {
            Self::Jump(target, _) => std::slice::from_ref(target),
            Self::Branch(_, targets) | Self::Catch(targets) => targets,
            Self::Switch(_, _, targets) => targets,
            Self::Unreachable | Self::Return(_) => &[],
        }
    }

    pub(crate) fn successors_mut(&mut self) -> &mut [Block] {
        match self {
            Self::Jump(target, _) => std::slice::from_mut(target),
            Self::Branch(_, targets) | Self::Catch(targets) => targets,
            Self::Switch(_, _, targets) => targets,
            Self::Unreachable | Self::Return(_) => &mut [],
        }
    }

    /// The values that it uses.
    pub fn args(&self) -> &[Value] {
        match self {
            Self::Jump(_, args) => args,
            Self::Branch(value, _) | Self::Switch(value, ..) | Self::Return(Some(value)) => std::slice::from_ref(value),
            _ => &[],
        }
    }

    pub(crate) fn args_mut(&mut self) -> &mut [Value] {
        match self {
            Self::Jump(_, args) => args,
            Self::Branch(value, _) | Self::Switch(value, ..) | Self::Return(Some(value)) => std::slice::from_mut(value),
            _ => &mut [],
        }
    }
}

/// A block is rare if it runs less than this often for each turn of its loop, or each call of its function.
pub const RARE_SHARE: f32 = 0.02;

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// Its parameters. Those of the entry block are the function's.
    pub params: Vec<Value>,
    /// Its nodes, in order.
    pub nodes: Vec<Value>,
    /// How it ends.
    pub end: End,
    /// How often it is expected to run for each entry to the function.
    pub frequency: f32,
    /// If it enters a loop: the state at its end, with which guards may be moved here from the loop.
    pub loop_entry: Option<StateId>,
}

/// A function in SSA form.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// Every node ever made, dead ones included.
    pub nodes: Vec<Node>,
    /// Every block ever made. The first is the entry.
    pub blocks: Vec<BlockData>,
    /// Every state ever made.
    pub states: Vec<State>,
    /// Floating nodes are unique, so that a condition is recognised wherever it is tested.
    floating: FxHashMap<(Op, Type, Operands), Value>,
}

impl Graph {
    /// The entry block.
    pub const ENTRY: Block = Block(0);

    /// Adds a node, without placing it in a block.
    pub fn add(&mut self, node: Node) -> Value {
        let value = Value(self.nodes.len() as u32);
        if node.op.is_floating() && !matches!(node.op, Op::Virtual { .. }) {
            let known = *self.floating.entry((node.op, node.ty, node.args.clone())).or_insert(value);
            if known != value {
                return known;
            }
        }
        self.nodes.push(node);
        value
    }

    /// Adds an empty block.
    pub fn add_block(&mut self, frequency: f32) -> Block {
        self.blocks.push(BlockData { frequency, ..BlockData::default() });
        Block(self.blocks.len() as u32 - 1)
    }

    /// Appends a parameter to a block.
    pub fn add_param(&mut self, block: Block, ty: Type, stamp: Stamp) -> Value {
        let param = self.add(Node { stamp, ..Node::new(Op::Param, ty, &[]) });
        self[block].params.push(param);
        param
    }

    /// Adds a state.
    pub fn add_state(&mut self, state: State) -> StateId {
        self.states.push(state);
        StateId(self.states.len() as u32 - 1)
    }

    /// A constant. The bits of a number are given as its own type's integer, extended by sign.
    pub fn constant(&mut self, ty: Type, bits: i64) -> Value {
        let bits = if matches!(ty, Type::Int | Type::Float) { i64::from(bits as i32) } else { bits };
        self.add(Node::new(Op::Const(bits as u64), ty, &[]))
    }

    /// The bits of a value, if it is a constant.
    pub fn as_constant(&self, value: Value) -> Option<i64> {
        if let Op::Const(bits) = self[value].op { Some(bits as i64) } else { None }
    }

    /// A state and its callers, from the inside out.
    pub fn frames(&self, state: Option<StateId>) -> impl Iterator<Item = &State> {
        std::iter::successors(state.map(|id| &self[id]), |state| state.caller.map(|id| &self[id]))
    }

    /// Visits every value in a state and its callers.
    pub fn for_each_in_state(&self, state: Option<StateId>, mut visit: impl FnMut(Value)) {
        for frame in self.frames(state) {
            frame.slots.iter().for_each(|&(_, value)| visit(value));
            for snapshot in &frame.objects {
                snapshot.fields.iter().for_each(|&(.., value)| visit(value));
                visit(snapshot.locks);
            }
        }
    }

    /// Visits the placed values on which a use of `value` depends: itself, or the operands of a floating node.
    pub fn for_each_source(&self, value: Value, visit: &mut impl FnMut(Value)) {
        let node = &self[value];
        if node.op.is_floating() {
            node.args.iter().for_each(|&arg| self.for_each_source(arg, visit));
        } else {
            visit(value);
        }
    }

    /// Visits the placed values that a node needs, for its operands and its state.
    pub fn for_each_input(&self, value: Value, visit: &mut impl FnMut(Value)) {
        let node = &self[value];
        node.args.iter().for_each(|&arg| self.for_each_source(arg, visit));
        self.for_each_in_state(node.state, |slot| self.for_each_source(slot, visit));
    }

    /// Replaces every use of a value by its replacement.
    pub(crate) fn substitute(&mut self, replacements: &Replacements) {
        let replace = |value: &mut Value| *value = replacements.resolve(*value);
        self.nodes.iter_mut().flat_map(|node| &mut node.args).for_each(replace);
        self.blocks.iter_mut().flat_map(|block| block.end.args_mut()).for_each(replace);
        self.states.iter_mut().flat_map(State::values_mut).for_each(replace);
        // The operands of floating nodes have changed under their keys.
        self.floating.retain(|(.., args), _| args.is_empty());
    }
}

/// Values that stand for others.
#[derive(Default)]
pub(crate) struct Replacements(Vec<Option<Value>>);

impl Replacements {
    pub fn set(&mut self, old: Value, new: Value) {
        if self.0.len() <= old.index() {
            self.0.resize(old.index() + 1, None);
        }
        self.0[old.index()] = (old != new).then_some(new);
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(&Some(next)) = self.0.get(value.index()) {
            value = next;
        }
        value
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
