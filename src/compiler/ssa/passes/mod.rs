//! The passes that need the whole graph, and their order.

mod clean;
mod escape;
mod loops;
mod simplify;
mod unroll;

use crate::{Cfg, Graph, Hierarchy};

/// Which passes run, beyond the removal of dead code.
#[derive(Clone, Copy, Debug)]
pub struct Passes {
    /// Scalar replacement and lock elision.
    pub escape_analysis: bool,
    /// Moving invariant code, guards and range checks out of loops, and peeling and unrolling them.
    pub loops: bool,
}

/// Each round of escape analysis frees the objects that only those of the last round held.
const ESCAPE_ROUNDS: usize = 4;

/// Optimises a finished graph.
pub fn optimise(mut graph: Graph, passes: Passes, hierarchy: &dyn Hierarchy) -> (Graph, Cfg) {
    let mut cfg = Cfg::new(&graph);
    clean::remove_redundant_params(&mut graph, &cfg);
    if passes.loops && unroll::peel(&mut graph, &cfg) {
        (graph, cfg) = simplify::after_new_blocks(graph, hierarchy);
    }
    for _ in 0..if passes.escape_analysis { ESCAPE_ROUNDS } else { 0 } {
        clean::remove_dead_code(&mut graph, &cfg);
        if !escape::replace_scalars(&mut graph, &cfg) {
            break;
        }
        clean::remove_redundant_params(&mut graph, &cfg);
        (graph, cfg) = simplify::simplify(graph, &cfg, hierarchy);
    }
    // A loop whose way back was left out is no loop, but the builder forgot what it knew at its header.
    if passes.loops && (!cfg.loops.is_empty() || graph.blocks.iter().any(|block| block.loop_entry.is_some())) {
        loops::hoist(&mut graph, &cfg);
        (graph, cfg) = simplify::simplify(graph, &cfg, hierarchy);
    }
    graph.blocks.iter_mut().for_each(|block| block.loop_entry = None);
    clean::remove_dead_code(&mut graph, &cfg);
    if passes.loops && unroll::unroll(&mut graph, &cfg) {
        (graph, cfg) = simplify::after_new_blocks(graph, hierarchy);
        clean::remove_dead_code(&mut graph, &cfg);
    }
    // Last, since an object is only a root throughout a loop if the loop really uses it.
    if passes.loops {
        loops::keep_located(&mut graph, &cfg);
    }
    (graph, cfg)
}
