//! Graphs of every shape, run on the interpreter and walked on the host.

use std::collections::HashMap;
use warpsmith_check::Arg;
use warpsmith_ir::{
    Access, Alu, Axis, Builder, Function, Kernel, Op, Order, Param, ParamKind, Region, Scope,
    Space, Special, Type, WarpOp,
};
use warpsmith_lower::structurize::{Graph, TooDeep, structurize};

/// The targets of each node. The first is the entry, and one with none returns.
type Shape = Vec<Vec<usize>>;

/// The nodes that a thread visits, and a word that it ends with.
type Trail = (Vec<usize>, u32);

const MULTIPLIER: u32 = 0x9e37_79b1;

/// Each node stirs a thread's state, which then picks the way on. Those that `votes` marks also
/// stir the set of active lanes into a second word.
fn build(shape: &Shape, votes: &dyn Fn(usize) -> bool) -> Result<Kernel, TooDeep> {
    let (mut b, mut graph) = (Builder::default(), Graph::default());
    let (words, thread) = (b.param(Type::I64), b.special(Special::ThreadIdx(Axis::X)));
    let offset = b.resize(thread, Type::I64, false);
    let offset = b.alu_with(Alu::Mul, offset, 8);
    let state = b.add(words, offset);
    let company = b.alu_with(Alu::Add, state, 4);
    let stir = |b: &mut Builder, address, with| {
        let access = Access::new(Space::Global, 4);
        let old = b.load(Type::I32, access, address);
        let scaled = b.alu_with(Alu::Mul, old, MULTIPLIER.into());
        let new = b.add(scaled, with);
        b.store(access, address, new);
        new
    };
    let nodes: Vec<_> = shape.iter().map(|_| graph.add(&mut b)).collect();
    for (index, (&node, targets)) in nodes.iter().zip(shape).enumerate() {
        let outer = b.switch_to(graph.region(node));
        if votes(index) {
            let always = b.bool(true);
            let lanes = b.value(Op::Warp(WarpOp::Ballot), &[always], Type::I32);
            stir(&mut b, company, lanes);
        }
        // Some loops then look like locks.
        if index % 5 == 1 {
            let access = Access::new(Space::Global, 4).ordered(Order::Relaxed, Scope::Block);
            let word = b.load(Type::I32, access, state);
            b.store(access, state, word);
        }
        let number = b.i32(index as u32 + 1);
        let stirred = stir(&mut b, state, number);
        let high = b.alu_with(Alu::ShrU, stirred, 16);
        let way = b.alu_with(Alu::RemU, high, targets.len().max(1) as u64);
        match **targets {
            [] => drop(b.emit(Op::Return, &[], &[])),
            [only] => {
                let empty = graph.add(&mut b);
                graph.jump(node, empty);
                graph.jump(empty, nodes[only]);
            }
            [first, second] => {
                let is_first = b.alu_with(Alu::Eq, way, 0);
                graph.branch(&b, node, is_first, [nodes[first], nodes[second]]);
            }
            [ref others @ .., last] => {
                let cases: Vec<_> = (0..).zip(others.iter().map(|&to| nodes[to])).collect();
                graph.switch(&mut b, node, way, &cases, nodes[last]);
            }
        }
        b.switch_to(outer);
    }
    structurize(&mut b, graph, nodes[0])?;
    let params = vec![Param::new("words", ParamKind::Scalar)];
    Ok(Kernel { params, body: b.finish(), ..Kernel::new("graph") })
}

/// The nodes that a thread visits and its last state, unless it takes too long.
fn walk(shape: &Shape, mut state: u32) -> Option<Trail> {
    let mut path = vec![0];
    while path.len() < 200 + 2 * shape.len() {
        let node = path[path.len() - 1];
        state = state.wrapping_mul(MULTIPLIER).wrapping_add(node as u32 + 1);
        match shape[node].len() {
            0 => return Some((path, state)),
            ways => path.push(shape[node][(state >> 16) as usize % ways]),
        }
    }
    None
}

/// Runs a warp, checks where each lane went, and gives each one's path and second word.
fn run(shape: &Shape, kernel: &Kernel) -> Vec<Trail> {
    let starts = (0..200u32).map(|lane| lane.wrapping_mul(0x85eb_ca6b));
    let lanes: Vec<_> =
        starts.filter_map(|start| Some((start, walk(shape, start)?))).take(32).collect();
    let words: Vec<_> = lanes.iter().map(|&(start, _)| [start, 0]).collect();
    if lanes.is_empty() {
        warpsmith_ir::verify(kernel).unwrap();
        return Vec::new();
    }
    let ran =
        warpsmith_check::run(kernel, [1; 3], [lanes.len() as u32, 1, 1], 0, &[Arg::buffer(&words)]);
    let words = ran.and_then(|ran| ran.clean()).unwrap().buffer::<[u32; 2]>(0);
    let check = |((_, (path, expected)), [state, company]): ((u32, Trail), [u32; 2])| {
        assert_eq!(state, expected, "{shape:?}");
        (path, company)
    };
    lanes.into_iter().zip(words).map(check).collect()
}

fn random_shape(random: &mut fastrand::Rng) -> Shape {
    let (size, backwards) = (random.usize(2..24), random.f32() * 0.5);
    let targets = |from: usize| {
        let ways = if from + 1 == size {
            0
        } else {
            [0, 1, 1, 2, 2, 2, 2, 2, 2, 3, 7][random.usize(..11)]
        };
        let mut target = |_| match random.f32() < backwards {
            true => random.usize(..=from),
            false => random.usize(from + 1..size.min(from + 5)),
        };
        (0..ways).map(&mut target).collect()
    };
    (0..size).map(targets).collect()
}

/// The set of nodes that `starts` reach without passing `blocked`.
fn reach(shape: &Shape, starts: &[usize], blocked: Option<usize>) -> u32 {
    let (mut seen, mut work) = (0, starts.to_vec());
    while let Some(node) = work.pop() {
        if seen >> node & 1 == 0 && Some(node) != blocked {
            seen |= 1 << node;
            work.extend(&shape[node]);
        }
    }
    seen
}

/// The body of the natural loop that each node heads, if the graph is reducible.
fn natural_loops(shape: &Shape) -> Option<Vec<u32>> {
    let (live, mut forward) = (reach(shape, &[0], None), shape.clone());
    let mut bodies = vec![0; shape.len()];
    for (header, body) in bodies.iter_mut().enumerate() {
        let dominated = live & !reach(shape, &[0], Some(header));
        let is_latch = |&node: &usize| dominated >> node & 1 == 1 && shape[node].contains(&header);
        for latch in (0..shape.len()).filter(is_latch) {
            forward[latch].retain(|&to| to != header);
            let leads_back = |&node: &usize| reach(shape, &[node], Some(header)) >> latch & 1 == 1;
            *body |=
                (0..shape.len()).filter(leads_back).fold(1 << header, |set, node| set | 1 << node);
        }
    }
    let in_cycle = |node: usize| (live & reach(&forward, &forward[node], None)) >> node & 1 == 1;
    (!(0..shape.len()).any(in_cycle)).then_some(bodies)
}

fn depth(function: &Function, region: Region) -> usize {
    let inner = function[region].insts.iter().flat_map(|&inst| function[inst].op.regions());
    inner.map(|&inner| 1 + depth(function, inner)).max().unwrap_or(0)
}

#[test]
fn threads_follow_random_graphs_and_no_vote_is_copied() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1500 {
        let (shape, voters) = (random_shape(&mut random), random.u32(..) & random.u32(..));
        let kernel = build(&shape, &|node| voters >> node & 1 == 1).unwrap();
        run(&shape, &kernel);
        let mut votes = 0;
        kernel.body.walk(kernel.body.body, &mut |_, inst| {
            votes += u32::from(matches!(inst.op, Op::Warp(_)))
        });
        assert_eq!(votes, (voters & reach(&shape, &[0], None)).count_ones(), "{shape:?}");
    }
}

#[test]
fn lanes_in_the_same_turn_of_every_loop_run_a_node_together() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..1500 {
        let shape = random_shape(&mut random);
        // An irreducible cycle has no turns, so only the nodes outside cycles vote.
        let loops = natural_loops(&shape);
        let votes =
            |node: usize| loops.is_some() || reach(&shape, &shape[node], None) >> node & 1 == 0;
        let lanes = run(&shape, &build(&shape, &votes).unwrap());
        let meetings = |path: &[usize]| {
            let mut turns = vec![0; shape.len()];
            let visit = |&node: &usize| {
                for (header, body) in loops.iter().flatten().enumerate() {
                    turns[header] =
                        (turns[header] + u32::from(header == node)) * (body >> node & 1);
                }
                votes(node).then(|| (node, turns.clone()))
            };
            path.iter().filter_map(visit).collect::<Vec<_>>()
        };
        let mut present = HashMap::<_, u32>::new();
        for (lane, (path, _)) in lanes.iter().enumerate() {
            meetings(path)
                .into_iter()
                .for_each(|meeting| *present.entry(meeting).or_default() |= 1 << lane);
        }
        for (path, company) in &lanes {
            let stir =
                |word: u32, meeting| word.wrapping_mul(MULTIPLIER).wrapping_add(present[&meeting]);
            assert_eq!(*company, meetings(path).into_iter().fold(0, stir), "{shape:?}");
        }
    }
}

#[test]
fn lanes_meet_after_an_inner_loop_that_shares_its_header() {
    let shape = vec![vec![0, 1], vec![0, 2], vec![]];
    let lanes = run(&shape, &build(&shape, &|node| node == 1).unwrap());
    let visits: Vec<_> =
        lanes.iter().map(|(path, _)| path.iter().filter(|&&node| node == 1).count()).collect();
    let present =
        |turn| (0..32).filter(|&lane| visits[lane] > turn).fold(0, |set, lane| set | 1 << lane);
    for (&visits, (_, company)) in visits.iter().zip(&lanes) {
        let stir = |word: u32, turn| word.wrapping_mul(MULTIPLIER).wrapping_add(present(turn));
        assert_eq!(*company, (0..visits).fold(0, stir));
    }
}

#[test]
fn long_chains_and_large_switches_stay_shallow() {
    const N: usize = 20_000;
    let graph = |size: usize, targets: &dyn Fn(usize) -> Vec<usize>| -> Shape {
        (0..size).map(targets).chain([vec![]]).collect()
    };
    let every = |size| (1..size).collect::<Vec<_>>();
    for (name, shape) in [
        ("early returns", graph(N, &|i| if i % 2 == 0 { vec![i + 1, i + 2] } else { vec![] })),
        ("else if", graph(N, &|i| if i % 2 == 0 { vec![i + 1, i + 2] } else { vec![N] })),
        ("ifs in a row", graph(N, &|i| if i % 2 == 0 { vec![i + 1, i + 2] } else { vec![i + 1] })),
        ("loops in a row", graph(N, &|i| if i % 900 == 0 { vec![i, i + 1] } else { vec![i + 1] })),
        ("a switch", graph(N, &|i| if i == 0 { every(N) } else { vec![N] })),
        ("cases that fall through", graph(N, &|i| if i == 0 { every(N) } else { vec![i + 1, N] })),
        ("a switch in a loop", graph(N, &|i| if i == 0 { every(N) } else { vec![0, i + 1, N] })),
        ("a state machine", graph(200, &|_| every(201))),
    ] {
        let kernel = build(&shape, &|_| false).unwrap();
        assert!(depth(&kernel.body, kernel.body.body) < 80, "{name}");
        assert_eq!(run(&shape, &kernel).len(), 32, "{name}");
    }
}

#[test]
fn real_nesting_is_refused_only_past_the_limit() {
    // The first half goes in, and the second comes out.
    let nest = |levels: usize, loops: bool| -> Shape {
        let twin = |node| 2 * levels - 1 - node;
        let targets = |node| {
            if (node >= levels) == loops { vec![node + 1, twin(node)] } else { vec![node + 1] }
        };
        (0..2 * levels).map(targets).chain([vec![]]).collect()
    };
    for loops in [false, true] {
        run(&nest(400, loops), &build(&nest(400, loops), &|_| false).unwrap());
        assert!(build(&nest(5000, loops), &|_| false).is_err());
    }
}
