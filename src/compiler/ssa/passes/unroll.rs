//! Peeling and unrolling of small counted loops that only their header can leave.
//!
//! Both put copies of the body in front of the loop, and leave the loop itself to do the turns that remain. So every
//! value that is used afterwards keeps its definition.

use rustc_hash::FxHashMap;

use crate::{Binary, Block, Cfg, Comparison, End, Graph, Loop, Node, Op, Stamp, StateId, Type, Unary, Value};

/// The most nodes that the copies of one loop may have together.
const MAX_COPIED_NODES: usize = 96;
/// The most turns that are peeled.
const MAX_PEELED: i64 = 16;
/// The turns of a loop that one turn of its unrolled copy makes.
const FACTOR: usize = 4;
/// A loop is unrolled if it makes this many turns each time that it is entered.
const MIN_TRIPS: f32 = 8.0;

/// `for (counter = first; counter < limit; counter++)`
struct Counted<'a> {
    natural: &'a Loop,
    preheader: Block,
    latch: Block,
    /// The counter's place among the header's parameters.
    counter: usize,
    limit: Value,
    nodes: usize,
}

impl<'a> Counted<'a> {
    fn new(graph: &Graph, cfg: &Cfg, natural: &'a Loop) -> Option<Self> {
        let (header, preheader) = (natural.blocks[0], natural.preheader?);
        let &[_, latch] = cfg.predecessors(header) else { return None };
        let End::Branch(condition, [body, exit]) = graph[header].end else { return None };
        let Node { op: Op::Compare(Comparison::Lt), ref args, .. } = graph[condition] else { return None };
        let counter = graph[header].params.iter().position(|&param| param == args[0])?;
        let (limit, next) = (args[1], &graph[graph[latch].end.args()[counter]]);
        let is_inside = |block: &Block| natural.blocks.contains(block);
        let defined = || natural.blocks.iter().flat_map(|&block| graph[block].params.iter().chain(&graph[block].nodes));
        let nodes = defined().count() + natural.blocks.len();
        let is_plain = |&block: &Block| !cfg.is_header(block) && graph[block].end.successors().iter().all(is_inside);
        let is_counted = nodes <= MAX_COPIED_NODES
            && (next.op, next.ty) == (Op::Binary(Binary::Add), Type::Int)
            && (next.args[0], graph.as_constant(next.args[1])) == (args[0], Some(1))
            && is_inside(&body)
            && !is_inside(&exit)
            && natural.blocks[1..].iter().all(is_plain)
            && defined().all(|&value| value != limit && !graph[value].op.is_call());
        is_counted.then_some(Self { natural, preheader, latch, counter, limit, nodes })
    }

    fn header(&self) -> Block {
        self.natural.blocks[0]
    }

    /// Runs one turn, which is known to pass the test, after `from`. It gives the block that has yet to end, and the
    /// header's arguments for the next turn.
    fn copy_turn(&self, graph: &mut Graph, (from, args): (Block, Vec<Value>), polls: bool) -> (Block, Vec<Value>) {
        let (header, scale) = (self.header(), graph[from].frequency / graph[self.header()].frequency);
        let mut copy = Copy { values: graph[header].params.iter().copied().zip(args).collect(), ..Copy::default() };
        let mut blocks = FxHashMap::from_iter([(header, from)]);
        for &block in &self.natural.blocks[1..] {
            let new = graph.add_block(graph[block].frequency * scale);
            for param in graph[block].params.clone() {
                copy.values.insert(param, graph.add_param(new, graph[param].ty, graph[param].stamp));
            }
            blocks.insert(block, new);
        }
        for &block in &self.natural.blocks {
            for value in graph[block].nodes.clone() {
                if polls || graph[value].op != Op::Poll {
                    let new = copy.node(graph, value);
                    graph[blocks[&block]].nodes.push(new);
                }
            }
            let mut end = graph[block].end.clone();
            if block == header {
                end = End::Jump(end.successors()[0], Vec::new());
            }
            end.args_mut().iter_mut().for_each(|arg| *arg = copy.value(graph, *arg));
            end.successors_mut().iter_mut().for_each(|target| *target = blocks[target]);
            graph[blocks[&block]].end = end;
        }
        let (latch, after) = (blocks[&self.latch], graph.add_block(graph[from].frequency));
        let args = graph[latch].end.args().to_vec();
        graph[latch].end = End::Jump(after, Vec::new());
        (after, args)
    }

    /// Peels every turn, if they are few and their number is constant.
    fn peel(&self, graph: &mut Graph) -> Option<()> {
        let (header, entering) = (self.header(), graph[self.preheader].end.args().to_vec());
        let trips = graph.as_constant(self.limit)? - graph.as_constant(entering[self.counter])?;
        if !(0..=MAX_PEELED).contains(&trips) || trips as usize * self.nodes > MAX_COPIED_NODES {
            return None;
        }
        // With no loop left, there is nothing to hoist from.
        graph[self.preheader].loop_entry = None;
        let first = (self.preheader, entering);
        let (last, args) = (0..trips).fold(first, |turn, _| self.copy_turn(graph, turn, false));
        graph[last].end = End::Jump(header, args);
        graph[header].end = End::Jump(graph[header].end.successors()[1], Vec::new());
        graph[header].frequency = graph[last].frequency;
        Some(())
    }

    /// Adds a loop that makes [`FACTOR`] turns with one test and one poll, for as long as that many remain.
    fn unroll(&self, graph: &mut Graph) -> Option<()> {
        let (header, preheader) = (self.header(), self.preheader);
        let (entered, turns) = (graph[preheader].frequency, graph[header].frequency);
        if turns < MIN_TRIPS * entered || FACTOR * self.nodes > MAX_COPIED_NODES {
            return None;
        }
        // The last counter that it may take is found in a long, so that it cannot wrap.
        let mut append = |op, ty, operand: Value, constant: Option<i64>| {
            let args: Vec<Value> = [operand].into_iter().chain(constant.map(|it| graph.constant(ty, it))).collect();
            let value = graph.add(Node::new(op, ty, &args));
            graph[preheader].nodes.push(value);
            value
        };
        let limit = append(Op::Unary(Unary::Convert), Type::Long, self.limit, None);
        let limit = append(Op::Binary(Binary::Sub), Type::Long, limit, Some(FACTOR as i64 - 1));
        let limit = append(Op::Binary(Binary::Max), Type::Long, limit, Some(i32::MIN.into()));
        let limit = append(Op::Unary(Unary::Convert), Type::Int, limit, None);

        let [test, body, rest] = [turns / FACTOR as f32, turns / FACTOR as f32, entered].map(|it| graph.add_block(it));
        let types: Vec<Type> = graph[header].params.iter().map(|&param| graph[param].ty).collect();
        let params: Vec<Value> = types.into_iter().map(|ty| graph.add_param(test, ty, Stamp::default())).collect();
        graph[preheader].end.successors_mut()[0] = test;
        let goes_on = Node::new(Op::Compare(Comparison::Lt), Type::Condition, &[params[self.counter], limit]);
        graph[test].end = End::Branch(graph.add(goes_on), [body, rest]);
        graph[rest].end = End::Jump(header, params.clone());
        let (last, args) = (1..=FACTOR).fold((body, params), |turn, n| self.copy_turn(graph, turn, n == FACTOR));
        graph[last].end = End::Jump(test, args);
        self.natural.blocks.iter().for_each(|&block| graph[block].frequency *= FACTOR as f32 / 2.0 * entered / turns);
        Some(())
    }
}

/// What a loop's values and states have become in one copy.
#[derive(Default)]
struct Copy {
    values: FxHashMap<Value, Value>,
    states: FxHashMap<StateId, StateId>,
}

impl Copy {
    fn value(&mut self, graph: &mut Graph, value: Value) -> Value {
        match self.values.get(&value) {
            Some(&new) => new,
            None if graph[value].op.is_floating() && !graph[value].args.is_empty() => self.node(graph, value),
            None => value,
        }
    }

    fn node(&mut self, graph: &mut Graph, value: Value) -> Value {
        let mut node = graph[value].clone();
        node.args.iter_mut().for_each(|arg| *arg = self.value(graph, *arg));
        node.state = node.state.map(|state| self.state(graph, state));
        let new = graph.add(node);
        self.values.insert(value, new);
        new
    }

    fn state(&mut self, graph: &mut Graph, id: StateId) -> StateId {
        if let Some(&new) = self.states.get(&id) {
            return new;
        }
        let mut state = graph[id].clone();
        state.caller = state.caller.map(|caller| self.state(graph, caller));
        state.values_mut().for_each(|value| *value = self.value(graph, *value));
        let new = graph.add_state(state);
        self.states.insert(id, new);
        new
    }
}

/// Removes the loops of a few constant turns, which may leave the arrays that they index to escape analysis.
pub(super) fn peel(graph: &mut Graph, cfg: &Cfg) -> bool {
    transform(graph, cfg, Counted::peel)
}

/// Unrolls the loops that make many turns.
pub(super) fn unroll(graph: &mut Graph, cfg: &Cfg) -> bool {
    transform(graph, cfg, Counted::unroll)
}

/// Applies `change` to each counted loop, and says whether any changed.
fn transform<'a>(graph: &mut Graph, cfg: &'a Cfg, change: fn(&Counted<'a>, &mut Graph) -> Option<()>) -> bool {
    let counted: Vec<_> = cfg.loops.iter().filter_map(|natural| Counted::new(graph, cfg, natural)).collect();
    counted.iter().filter_map(|it| change(it, graph)).count() > 0
}
