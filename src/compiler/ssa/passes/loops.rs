//! Loop-invariant code motion, with speculative hoisting of guards and predication of range checks.
//!
//! A load is only valid after the tests that its operands have passed. Those tests are invariant if the operands
//! are, so a load leaves the loop only if no invariant test of its operands has stayed behind.

use rustc_hash::FxHashSet;

use crate::{
    Binary, Block, BlockData, Cell, Cfg, Comparison, End, Graph, Loop, Mutability, Node, Op, RARE_SHARE, Reason,
    StateId, Type, Unary, Value,
};

/// Code moves out of a block only if it runs in at least this share of the iterations.
const MIN_SHARE: f32 = 0.3;

/// How many located addresses a loop keeps in registers.
const MAX_LOCATED: usize = 4;

pub(super) fn hoist(graph: &mut Graph, cfg: &Cfg) {
    for natural in &cfg.loops {
        let Some(mut pass) = Hoist::new(graph, cfg, natural) else { continue };
        for &block in &natural.blocks {
            pass.hoist_from(block);
        }
    }
}

/// Asks for the addresses of invariant objects to be kept through each innermost loop that seldom calls.
pub(super) fn keep_located(graph: &mut Graph, cfg: &Cfg) {
    for (index, natural) in cfg.loops.iter().enumerate() {
        let is_innermost = natural.blocks.iter().all(|&block| cfg.loop_of(block) == Some(index));
        let Some(mut pass) = Hoist::new(graph, cfg, natural).filter(|it| is_innermost && !it.calls) else { continue };
        let mut located = Vec::new();
        for &block in &natural.blocks {
            for value in pass.graph[block].nodes.clone() {
                match pass.graph[value] {
                    Node { op: Op::Load(_) | Op::Store(_), ref args, .. } => {
                        let base = args[0];
                        let is_ready = pass.graph[base].ty == Type::Ref && pass.is_available(base);
                        if is_ready && pass.is_frequent(block) && !located.contains(&base) {
                            located.push(base);
                        }
                    }
                    Node { op: Op::Guard { .. }, ref args, .. } => pass.pin(args[0]),
                    _ => {}
                }
            }
            pass.pin_end(block);
        }
        for &object in located.iter().take(MAX_LOCATED) {
            pass.append(Node::new(Op::Locate, Type::Void, &[object]));
        }
    }
}

/// `for (variable = first; variable < limit; variable++)`, or the same downwards to an inclusive limit.
#[derive(Clone, Copy)]
struct Induction {
    variable: Value,
    first: Value,
    limit: Value,
    ascends: bool,
    /// The block that is entered when the variable has passed the test.
    body: Block,
}

struct Hoist<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    header: Block,
    preheader: Block,
    /// The values that are defined in the loop.
    variant: FxHashSet<Value>,
    /// The invariant values of which the loop has learnt something that does not hold before it.
    pinned: FxHashSet<Value>,
    /// Whether an invariant bounds check has stayed, whose operands need not name its array.
    bounds_stayed: bool,
    /// Whether any invariant test has stayed. That of a divisor may name only what the divisor was made from.
    test_stayed: bool,
    clobbered: FxHashSet<u32>,
    /// Whether it makes a call that is not rare.
    calls: bool,
    inductions: Vec<Induction>,
}

impl<'a> Hoist<'a> {
    fn new(graph: &'a mut Graph, cfg: &'a Cfg, natural: &Loop) -> Option<Self> {
        let blocks = || natural.blocks.iter().map(|&block| &graph[block]);
        let ops = || blocks().flat_map(|block| &block.nodes).map(|&value| graph[value].op);
        let is_run = |block: &&BlockData| block.frequency >= RARE_SHARE * graph[natural.blocks[0]].frequency;
        Some(Self {
            header: natural.blocks[0],
            preheader: natural.preheader?,
            variant: blocks().flat_map(|block| block.params.iter().chain(&block.nodes)).copied().collect(),
            pinned: FxHashSet::default(),
            bounds_stayed: false,
            test_stayed: false,
            clobbered: ops().filter_map(Op::clobbers).collect(),
            calls: blocks().filter(is_run).flat_map(|block| &block.nodes).any(|&value| graph[value].op.is_call()),
            inductions: Vec::new(),
            graph,
            cfg,
        })
    }

    fn is_frequent(&self, block: Block) -> bool {
        self.graph[block].frequency >= MIN_SHARE * self.graph[self.header].frequency
    }

    fn is_invariant(&self, value: Value) -> bool {
        let mut invariant = true;
        self.graph.for_each_source(value, &mut |source| invariant &= !self.variant.contains(&source));
        invariant
    }

    /// Whether the value can be used before the loop just as it is here.
    fn is_available(&self, value: Value) -> bool {
        let node = &self.graph[value];
        !self.variant.contains(&value)
            && !self.pinned.contains(&value)
            && (!node.op.is_floating() || node.args.iter().all(|&arg| self.is_available(arg)))
    }

    /// Notes a test that stays in the loop.
    fn pin(&mut self, condition: Value) {
        if !self.is_invariant(condition) && !self.tests_own_class(condition) {
            return;
        }
        self.bounds_stayed |= self.graph[condition].op == Op::Compare(Comparison::Below);
        self.test_stayed = true;
        // A constant is the subject of a test only if it is compared with another.
        let is_constant = self.graph[condition].args.iter().all(|&arg| self.graph.as_constant(arg).is_some());
        for arg in self.graph[condition].args.clone() {
            let node = &self.graph[arg];
            if node.op == Op::ClassOf {
                self.pinned.insert(node.args[0]);
            }
            if is_constant || !matches!(node.op, Op::Const(_)) {
                self.pinned.insert(arg);
            }
        }
    }

    /// Whether a condition is about an invariant object, though the load of its class or length has stayed.
    fn tests_own_class(&self, condition: Value) -> bool {
        let is_of_invariant =
            |node: &Node| matches!(node.op, Op::ClassOf | Op::Length) && self.is_invariant(node.args[0]);
        self.graph[condition].args.iter().any(|&arg| is_of_invariant(&self.graph[arg]))
    }

    fn pin_end(&mut self, block: Block) {
        if let End::Branch(condition, _) = self.graph[block].end {
            self.pin(condition);
        }
    }

    fn append(&mut self, node: Node) -> Value {
        let is_placed = !node.op.is_floating();
        let value = self.graph.add(node);
        self.graph[self.preheader].nodes.extend(is_placed.then_some(value));
        value
    }

    fn hoist_from(&mut self, block: Block) {
        let is_frequent = self.is_frequent(block);
        let mut nodes = std::mem::take(&mut self.graph[block].nodes);
        nodes.retain(|&value| {
            let has_left = is_frequent && self.try_hoist(block, value);
            if !has_left && matches!(self.graph[value].op, Op::Guard { .. }) {
                self.pin(self.graph[value].args[0]);
            }
            !has_left
        });
        self.graph[block].nodes = nodes;
        self.pin_end(block);
        self.inductions.extend(self.induction(block));
    }

    fn try_hoist(&mut self, block: Block, value: Value) -> bool {
        let node = &self.graph[value];
        let is_movable = match node.op {
            Op::Guard { expected, .. } => {
                let (condition, Some(state)) = (node.args[0], self.graph[self.preheader].loop_entry) else {
                    return false;
                };
                if self.graph.as_constant(condition).is_none() && self.is_available(condition) {
                    self.guard(condition, expected, state);
                    return true;
                }
                return expected && self.predicate(block, condition, state).is_some();
            }
            // Across a call, a value that is cheap to make again would only be spilled and reloaded.
            Op::Binary(_) | Op::Unary(_) if self.calls => false,
            Op::Binary(Binary::Div | Binary::Rem) if self.test_stayed && !node.ty.is_float() => false,
            Op::Load(_) if node.args.len() > 1 && self.bounds_stayed => false,
            Op::Load(cell) if cell.mutability == Mutability::Plain => {
                !self.clobbered.contains(&Cell::ANY) && !self.clobbered.contains(&cell.alias)
            }
            Op::Load(cell) => cell.mutability == Mutability::Immutable && !self.clobbered.contains(&cell.alias),
            op => op.is_pure(),
        };
        if !is_movable || !node.args.iter().all(|&arg| self.is_available(arg)) {
            return false;
        }
        self.variant.remove(&value);
        self.graph[self.preheader].nodes.push(value);
        true
    }

    fn guard(&mut self, condition: Value, expected: bool, state: StateId) {
        let guard = Node::new(Op::Guard { expected, reason: Reason::Hoisted }, Type::Void, &[condition]);
        self.append(Node { state: Some(state), site: self.graph[state].site, ..guard });
    }

    /// Recognises the test at the end of `block` as one that bounds a counter.
    fn induction(&self, block: Block) -> Option<Induction> {
        let End::Branch(condition, [then, otherwise]) = self.graph[block].end else { return None };
        let Node { op: Op::Compare(Comparison::Lt), ref args, .. } = self.graph[condition] else { return None };
        let (variable, limit) = (args[0], args[1]);
        let index = self.graph[self.header].params.iter().position(|&param| param == variable)?;
        let latches = self.cfg.predecessors(self.header).iter().filter(|&&from| from != self.preheader);
        let steps_by = |step: i64, body: Block| {
            latches.clone().all(|&latch| {
                let next = &self.graph[self.graph[latch].end.args()[index]];
                next.op == Op::Binary(Binary::Add)
                    && (next.args[0], self.graph.as_constant(next.args[1])) == (variable, Some(step))
                    && self.cfg.dominates(body, latch)
            })
        };
        let ascends = steps_by(1, then);
        // Counting down to the least int would wrap, which a constant limit rules out.
        let descends = self.graph.as_constant(limit).is_some_and(|it| it > i32::MIN.into()) && steps_by(-1, otherwise);
        let (first, body) = (self.graph[self.preheader].end.args()[index], if ascends { then } else { otherwise });
        (self.graph[variable].ty == Type::Int && (ascends || descends) && self.is_invariant(limit))
            .then_some(Induction { variable, first, limit, ascends, body })
    }

    /// Replaces the check of `counter + offset` against a length by checks of the counter's two ends.
    fn predicate(&mut self, block: Block, condition: Value, state: StateId) -> Option<()> {
        let Node { op: Op::Compare(Comparison::Below), ref args, .. } = self.graph[condition] else { return None };
        let (index, length) = (args[0], args[1]);
        let zero = self.graph.constant(Type::Int, 0);
        let splits = match self.graph[index] {
            Node { op: Op::Binary(Binary::Add), ref args, .. } => [(args[0], args[1]), (args[1], args[0])],
            _ => [(index, zero); 2],
        };
        let (induction, offset) = splits.into_iter().find_map(|(counter, offset)| {
            let governs = |it: &&Induction| it.variable == counter && self.cfg.dominates(it.body, block);
            Some((*self.inductions.iter().find(governs)?, offset))
        })?;
        if !self.is_invariant(offset) || !self.is_invariant(length) {
            return None;
        }
        let Induction { first, limit, ascends, .. } = induction;
        if ascends && offset == zero && limit == length && self.graph.as_constant(first).is_some_and(|it| it >= 0) {
            return Some(());
        }
        // The sums are long, so that they cannot wrap.
        let [low, high, offset, length] =
            (if ascends { [first, limit, offset, length] } else { [limit, first, offset, length] })
                .map(|value| self.append(Node::new(Op::Unary(Unary::Convert), Type::Long, &[value])));
        let [low, high] =
            [low, high].map(|end| self.append(Node::new(Op::Binary(Binary::Add), Type::Long, &[end, offset])));
        let zero = self.graph.constant(Type::Long, 0);
        let upper = if ascends { ([length, high], false) } else { ([high, length], true) };
        for (operands, expected) in [([low, zero], false), upper] {
            let condition = self.append(Node::new(Op::Compare(Comparison::Lt), Type::Condition, &operands));
            self.guard(condition, expected, state);
        }
        Some(())
    }
}
