//! Holds our reading of each PTX instruction to the hardware's. The round trip proves the back end
//! only as far as the importer and the interpreter are right.

use crate::card::{self, card};
use crate::harness::{assemble, import};
use warpsmith_back_ptx::{Options, compile};
use warpsmith_check::Arg;
use warpsmith_driver::Shape;
use warpsmith_ir::{Kernel, Type};
use warpsmith_testing::ptx_forms::{self, Class, Form, Row};

const THREADS: u32 = 128;

/// The forms that involve other lanes or memory. `out` is the address of the thread's own result.
fn collective_forms() -> Vec<Form> {
    let [word, long] = [Type::I32, Type::I64].map(Class::Integer);
    let mut all = Vec::new();
    let mut add = |arch, text: String, result, sources: &[Class]| {
        all.push(Form { text, result, sources: sources.into(), arch });
    };
    for mode in ["up", "down", "bfly", "idx"] {
        for limits in ["0", "31", "0x1000", "0x181f", "0x1c03", "9"] {
            let shuffle = format!("shfl.sync.{mode}.b32");
            add(70, format!("{shuffle} d, a, b, {limits}, -1"), word, &[word, word]);
            add(70, format!("{shuffle} a|d, a, b, {limits}, -1"), Class::Predicate, &[word, word]);
        }
    }
    for mode in ["all", "any", "uni"] {
        let vote = format!("setp.lt.u32 d, a, 0x7fffff00; vote.sync.{mode}.pred d, !d, -1");
        add(70, vote, Class::Predicate, &[word]);
    }
    add(70, "vote.sync.ballot.b32 d, a, -1".into(), word, &[Class::Predicate]);
    for (mode, class) in [("any", word), ("any", long), ("all", word), ("all", long)] {
        add(70, format!("match.{mode}.sync.b{} d, a, -1", class.bits()), word, &[class]);
    }
    let updates = ["add.u", "min.u", "min.s", "max.u", "max.s", "and.b", "or.b", "xor.b"];
    for update in updates {
        add(80, format!("redux.sync.{update}32 d, a, -1"), word, &[word]);
    }
    let mut atomic = |name: &str, class: Class, operands| {
        let (store, load) =
            (format!("st.global.b{}", class.bits()), format!("ld.global.b{}", class.bits()));
        let text =
            format!("{store} [out], a; atom.global.{name} d, [out], {operands}; {load} d, [out]");
        add(70, text, class, &[class; 3]);
    };
    for class in [word, long] {
        let bits = class.bits();
        updates.iter().chain(&["exch.b"]).for_each(|it| atomic(&format!("{it}{bits}"), class, "b"));
        atomic(&format!("cas.b{bits}"), class, "b, c");
    }
    atomic("inc.u32", word, "b");
    atomic("dec.u32", word, "b");
    atomic("add.f64", Class::Float { element: Type::F64, count: 1 }, "b");
    atomic("add.noftz.f16x2", Class::Float { element: Type::F16, count: 2 }, "b");
    all
}

/// A launch of one form, with whole warps.
struct Trial {
    rows: Vec<Row>,
    args: [Arg; 3],
    shape: Shape,
}

impl Trial {
    fn of(form: &Form) -> Self {
        let mut rows = form.rows();
        rows.resize(rows.len().next_multiple_of(THREADS as usize), rows[0]);
        let count = rows.len() as u32;
        let args = [Arg::buffer(&rows), Arg::buffer(&vec![0u64; rows.len()]), Arg::value(count)];
        let (grid, block) = ([count / THREADS, 1, 1], [THREADS, 1, 1]);
        Self { rows, args, shape: Shape::new(grid, block, 0) }
    }

    fn interpret(&self, kernel: Kernel) -> Vec<u8> {
        let ran = warpsmith_check::run(&kernel, self.shape.grid, self.shape.block, 0, &self.args);
        ran.and_then(|ran| ran.clean()).unwrap().args.swap_remove(1)
    }

    /// The first row on which two sets of results differ, in words.
    fn difference(&self, form: &Form, got: &[u8], want: &[u8]) -> Option<String> {
        let [got, want] =
            [got, want].map(|it| it.as_chunks().0.iter().map(|&it| u64::from_le_bytes(it)));
        let mut rows = self.rows.iter().zip(got.zip(want));
        let (row, (got, want)) = rows.find(|&(_, (got, want))| !form.agrees(want, got))?;
        Some(format!("`{}` on {row:x?} gives {got:#x}, and the interpreter {want:#x}", form.text))
    }
}

/// Each form runs as it is written, and again after we have read it and written it out.
#[test]
fn the_card_agrees_with_the_interpreter() {
    let Some(gpu) = card() else {
        return warpsmith_testing::skip("a CUDA card");
    };
    // Forms past sm_90 are tied to one architecture.
    let has = |form: &Form| form.arch == gpu.arch || form.arch <= gpu.arch.min(90);
    let (forms, lacking): (Vec<_>, Vec<_>) =
        [ptx_forms::all(), collective_forms()].concat().into_iter().partition(has);
    let mut failures = Vec::new();
    for form in &forms {
        let (trial, text) = (Trial::of(form), form.module());
        let kernel = import(&text, "form");
        let want = trial.interpret(kernel.clone());
        let ours = compile(kernel, &Options::for_card(gpu.arch)).unwrap().text;
        for (whose, text) in [("as written", text), ("as we write it", ours)] {
            let failure =
                match card::run(gpu, (&text, "form"), vec![0, 8, 16], &trial.shape, &trial.args) {
                    Ok(results) => trial.difference(form, &results[1], &want),
                    Err(error) => Some(format!("`{}`: {error}", form.text)),
                };
            failures.extend(failure.map(|failure| format!("{whose}, {failure}")));
        }
    }
    println!("{} forms ran on {}, which lacks {}", forms.len(), gpu.name, lacking.len());
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn collective_forms_survive_the_round_trip() {
    let mut file = ptx_forms::header(80);
    for (index, form) in collective_forms().iter().enumerate() {
        file += &form.entry(&format!("form{index}"), None);
        let (trial, kernel) = (Trial::of(form), import(&form.module(), "form"));
        let again = import(&compile(kernel.clone(), &Options::default()).unwrap().text, "form");
        assert_eq!(trial.difference(form, &trial.interpret(again), &trial.interpret(kernel)), None);
    }
    assemble(&file, 80);
}
