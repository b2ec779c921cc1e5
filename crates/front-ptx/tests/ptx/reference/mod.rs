//! What the ISA's text says that each instruction computes, written with no use of the IR: bit by
//! bit for integers, and with exact arithmetic for floats.

mod exact;
mod float;
mod integer;

use warpsmith_testing::ptx_forms::{Form, Row};

/// An opcode, taken apart once.
pub struct Opcode<'a> {
    name: &'a str,
    words: Vec<&'a str>,
    types: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    fn new(text: &'a str) -> Self {
        let mut words = text.split('.');
        let name = words.next().unwrap();
        let words: Vec<_> = words.collect();
        let is_type = |word: &&str| {
            let number = word.trim_start_matches(['b', 'f', 'u', 's', 't', 'e']);
            let is_mode = matches!(*word, "f4e" | "b4e");
            *word == "pred" || number.starts_with(|c: char| c.is_ascii_digit()) && !is_mode
        };
        Self { name, types: words.iter().copied().filter(is_type).collect(), words }
    }

    fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }
}

/// The function that a form computes.
pub fn of(form: &Form) -> impl Fn(Row) -> u64 {
    let steps: Vec<_> = (form.text.split("; "))
        .map(|step| step.split_once(' ').unwrap())
        .map(|(opcode, operands)| (Opcode::new(opcode), operands.split(", ").collect::<Vec<_>>()))
        .collect();
    move |[a, b, c, e]| {
        let (mut d, mut carry) = (0, false);
        for (op, operands) in &steps {
            let value = |operand: &&str| match *operand {
                "a" => a,
                "b" => b,
                "c" => c,
                "!c" => c ^ 1,
                "d" => d,
                "e" => e,
                number => number.parse().unwrap(),
            };
            let args: Vec<_> = operands[1..].iter().map(value).collect();
            d = match op.name {
                "set" | "setp" => float::set(op, &args, operands[0].contains('|')),
                "selp" => args[usize::from(args[2] == 0)],
                "slct" => args[usize::from(!float::compare(op, "ge", op.types[1], args[2], 0))],
                "cvt" if !op.has("pack") => float::convert(op, &args),
                _ if exact::Format::named(op.types[0]).is_some() => float::compute(op, &args),
                _ => integer::compute(op, &args, &mut carry),
            } & u64::MAX >> (64 - form.result.bits());
        }
        d
    }
}
