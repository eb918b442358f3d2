//! Passes every node through the builder again, to reap what other passes have exposed.

use smallvec::SmallVec;

use super::clean;
use crate::{Block, Builder, Cell, Cfg, End, Graph, Hierarchy, Op, Replacements, Test, Value};

pub(super) fn simplify(graph: Graph, cfg: &Cfg, hierarchy: &dyn Hierarchy) -> (Graph, Cfg) {
    let visited = vec![false; graph.blocks.len()];
    let mut pass = Simplify { b: Builder::over(graph, hierarchy), cfg, visited, replacements: Default::default() };
    for &block in &cfg.order {
        if block == Graph::ENTRY || pass.open(block) {
            pass.visited[block.index()] = true;
            pass.rebuild(block);
        }
    }
    let mut graph = pass.b.graph;
    graph.substitute(&pass.replacements);
    let cfg = Cfg::new(&graph);
    clean::remove_redundant_params(&mut graph, &cfg);
    (graph, cfg)
}

/// Simplifies a graph whose control flow has changed.
pub(super) fn after_new_blocks(mut graph: Graph, hierarchy: &dyn Hierarchy) -> (Graph, Cfg) {
    let cfg = Cfg::new(&graph);
    clean::remove_redundant_params(&mut graph, &cfg);
    simplify(graph, &cfg, hierarchy)
}

struct Simplify<'a> {
    b: Builder<'a>,
    cfg: &'a Cfg,
    visited: Vec<bool>,
    replacements: Replacements,
}

impl Simplify<'_> {
    /// Enters a block, unless folding has made it unreachable.
    fn open(&mut self, block: Block) -> bool {
        let (b, cfg) = (&mut self.b, self.cfg);
        let leads_here = |from: &Block| self.visited[from.index()] && b.graph[*from].end.successors().contains(&block);
        let from: SmallVec<[Block; 8]> = cfg.predecessors(block).iter().copied().filter(leads_here).collect();
        match cfg.loop_headed_by(block) {
            None if cfg.is_header(block) => {
                // An irreducible loop may yet be reached from below, and then nothing is known but its dominator.
                let Some(dominator) = cfg.dominator(block).filter(|it| self.visited[it.index()]) else { return false };
                b.open(block, &[], Some(dominator));
                b.enter(block);
            }
            _ if from.is_empty() => return false,
            Some(index) => {
                b.open(block, &from, None);
                b.enter(block);
                let nodes = cfg.loops[index].blocks.iter().flat_map(|&inside| &b.graph[inside].nodes);
                let clobbered: Vec<u32> = nodes.filter_map(|&value| b.graph[value].op.clobbers()).collect();
                let is_total = clobbered.contains(&Cell::ANY);
                (if is_total { &[Cell::ANY][..] } else { &clobbered }).iter().for_each(|&it| b.memory().clobber(it));
            }
            None => {
                b.open(block, &from, None);
                b.stamp_params(block, &from);
                b.enter(block);
                if let End::Branch(condition, targets) = b.graph[from[0]].end {
                    b.assume(Test { condition, expected: targets[0] == block });
                }
            }
        }
        true
    }

    /// What a value has become. A condition is made anew, from what its operands have become.
    fn current(&mut self, value: Value) -> Value {
        let value = self.replacements.resolve(value);
        if !self.b.graph[value].op.is_floating() || self.b.graph[value].args.is_empty() {
            return value;
        }
        let mut node = self.b.graph[value].clone();
        node.args.iter_mut().for_each(|arg| *arg = self.current(*arg));
        self.b.graph.add(node)
    }

    fn rebuild(&mut self, block: Block) {
        for value in std::mem::take(&mut self.b.graph[block].nodes) {
            let mut node = self.b.graph[value].clone();
            node.args.iter_mut().for_each(|arg| *arg = self.current(*arg));
            let always_leaves = match node.op {
                Op::Guard { expected, .. } => self.b.outcome(Test { condition: node.args[0], expected }) == Some(false),
                _ => false,
            };
            self.b.site = node.site;
            let new = self.b.push(node);
            self.replacements.set(value, new);
            if always_leaves {
                return self.b.end(End::Unreachable);
            }
        }
        let mut end = std::mem::take(&mut self.b.graph[block].end);
        end.args_mut().iter_mut().for_each(|arg| *arg = self.current(*arg));
        if let End::Branch(condition, targets) = end
            && let Some(holds) = self.b.outcome(Test { condition, expected: true })
        {
            end = End::Jump(targets[usize::from(!holds)], Vec::new());
        }
        self.b.end(end);
    }
}
