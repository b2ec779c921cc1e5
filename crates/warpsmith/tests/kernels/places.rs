//! Which memory a binding, a capture or an assignment reaches, and when.

use warpsmith::prelude::*;

#[derive(Data)]
struct Sum {
    total: u32,
}

#[device]
fn finish(sum: Sum) -> u32 {
    sum.total
}

/// Too large for registers, so that a copy of it could be left out.
#[derive(Clone, Copy, Data)]
struct State {
    words: [u32; 40],
}

#[device]
fn scramble(State { ref mut words }: State) -> u32 {
    words[0] += 1;
    words[0]
}

same_as_host! {
    fn reducing_values_that_live_in_memory(x: u32) -> u32 {
        let states = || (0..x % 4).map(|i| State { words: [x + i; 40] });
        let first = states().reduce(|first, _| first).map_or(7, |state| state.words[39]);
        first * 100 + states().last().map_or(7, |state| state.words[0])
    }

    fn a_closure_keeps_the_struct_that_it_took(x: u32) -> u32 {
        let mut sum = Sum { total: x };
        let first = || {
            sum.total += 1;
            finish(sum)
        };
        sum = Sum { total: 500 };
        first() * 1000 + finish(sum)
    }

    fn ref_mut_binds_the_callee_s_copy(x: u32) -> u32 {
        let state = State { words: [x; 40] };
        scramble(state) * 1000 + state.words[0]
    }

    #[allow(unused_assignments)]
    fn an_index_may_change_what_its_base_refers_to(x: u32) -> u32 {
        let (a, b) = (([x; 2],), ([77; 2],));
        let mut current = &a;
        current.0[{ current = &b; 1 }]
    }

    #[allow(unused_parens, clippy::double_parens)]
    fn an_assignment_in_parentheses(x: u32) -> u32 {
        let (mut a, mut b) = (x, 50);
        ((a, b)) = (b, a);
        a * 1000 + b
    }
}
