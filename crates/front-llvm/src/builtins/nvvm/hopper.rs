//! The PTX of the intrinsics for mbarriers, clusters, bulk copies and proxy fences.

use crate::builtins::Call;
use crate::translate::Translator;
use warpsmith_ir::Space;

const AT_BARRIER: &str = "mbarrier::complete_tx::bytes";

/// An intrinsic's name has a dot where PTX has another sign, and names its scope and its space.
const SPELLINGS: &[(&str, &str)] = &[
    ("arrive.drop", "arrive_drop"),
    (".tx", "_tx"),
    ("test.wait", "test_wait"),
    ("try.wait", "try_wait"),
    ("pending.count", "pending_count"),
    (".group", "_group"),
    (".tl", ""),
    ("sync_restrict.space.", "sync_restrict::shared::"),
    (".scope.", "."),
    ("space.", "shared::"),
    ("shared.cluster", "shared::cluster"),
    ("shared_", "shared::"),
    ("_generic", "::generic"),
];

fn respelt(words: &[&str]) -> String {
    SPELLINGS.iter().fold(words.join("."), |name, (from, to)| name.replace(from, to))
}

impl Translator<'_> {
    /// `operands` name the result, if there is one, and then the arguments.
    pub(super) fn hopper_instruction(
        &self,
        call: &Call,
        words: &[&str],
        operands: &[String],
    ) -> Option<String> {
        let is_pointer_type =
            |word: &str| word.strip_prefix('p').is_some_and(|it| it.parse::<u32>().is_ok());
        let words = match words.split_last()? {
            (last, rest) if is_pointer_type(last) => rest,
            _ => words,
        };
        let (result, args) = operands.split_at(operands.len() - call.args.len());
        let (name, all) = (respelt(words), operands.join(", "));
        // We hold a pointer to the cluster's shared memory as a generic address.
        let to_cluster = match self.pointer(call, 0, 1) {
            Ok(place) if place.space == Space::Generic => {
                format!(".reg .b64 %first; cvta.to.shared::cluster.u64 %first, {};", args[0])
            }
            Ok(place) if place.space == Space::Shared => {
                format!(".reg .b64 %first; cvt.u64.u32 %first, {};", args[0])
            }
            _ => String::new(),
        };
        let addressed = |first: &str| {
            let rest = args.iter().skip(1).map(|arg| format!(", {arg}"));
            format!("[{first}]{}", rest.collect::<String>())
        };
        Some(match *words {
            ["mbarrier", "pending", "count"] => format!("{name}.b64 {all}"),
            ["mbarrier", step, ..] | ["cp", "async", step @ "mbarrier", ..] => {
                let sink = (step == "arrive").then_some("_");
                let result = result.first().map(String::as_str).or(sink);
                let result = result.map_or(String::new(), |result| format!("{result},"));
                if name.ends_with("shared::cluster") {
                    format!("{to_cluster} {name}.b64 {result} {}", addressed("%first"))
                } else {
                    format!("{name}.b64 {result} {}", addressed(args.first()?))
                }
            }
            ["barrier", "cluster", ..] => name,
            ["is_explicit_cluster"] => "mov.pred $0, %is_explicit_cluster".into(),
            ["isspacep", "shared", "cluster"] => format!("{name} {all}"),
            ["mapa" | "getctarank"] => format!("{name}.u64 {all}"),
            ["getctarank", ..] => format!("{to_cluster} {name}.u64 $0, %first"),
            ["mapa", ..] if self.space_of(call.result).ok()? == Space::Shared => {
                format!("{name}.u32 {all}")
            }
            ["mapa", ..] => format!(
                "{to_cluster} {name}.u64 %first, %first, $2; cvta.shared::cluster.u64 $0, %first"
            ),
            ["fence", "proxy", _, "acquire", _] => format!("{name} {}", addressed(args.first()?)),
            ["fence", ..] => name,
            ["prefetch" | "prefetchu", ..] | ["cp", "async", "bulk", .., "L2"] => String::new(),
            ["cp", "async", "bulk", "tensor", "prefetch", ..] => String::new(),
            ["cp", "async", "bulk", "commit" | "wait", ..] => format!("{name} {all}"),
            ["cp", "async", "bulk", ref form @ ..] => to_cluster + &self.bulk_copy(call, form)?,
            ["tensormap", "replace", ref field @ ..] => {
                let space = if self.pointer(call, 0, 1).ok()?.space == Space::Shared {
                    ".shared"
                } else {
                    ""
                };
                let (field, bits) =
                    (field.join("_"), self.b.ty(call.scalar(args.len() - 1).ok()?).bits());
                format!("tensormap.replace.tile.{field}{space}.b1024.b{bits} {}", addressed("$0"))
            }
            _ => return None,
        })
    }

    /// The last arguments are cache policies, which are hints, and the flags that turn them on.
    fn bulk_copy(&self, call: &Call, form: &[&str]) -> Option<String> {
        // A multicast's mask follows the first `at` arguments, then a policy, and then its flag.
        let multicast = |at: usize| {
            let is_paired = self.known(call, at + 4) == Some(2);
            let flag = self.known(call, at + 2).filter(|_| !is_paired)?;
            Some(if flag == 0 {
                ("", String::new())
            } else {
                (".multicast::cluster", format!(", ${at}"))
            })
        };
        let boxed = |map: usize, rank: &str| {
            let rank = usize::from(rank.strip_suffix('d')?.parse::<u8>().ok()?);
            let coordinates: Vec<_> = (1..=rank).map(|axis| format!("${}", map + axis)).collect();
            Some((format!("[${map}, {{{}}}]", coordinates.join(", ")), map + rank + 1))
        };
        Some(match *form {
            ["global", "to", "shared", "cta"] => {
                format!("cp.async.bulk.shared::cta.global.{AT_BARRIER} [$0], [$2], $3, [$1]")
            }
            ["global", "to", "shared", "cluster"] => {
                let (how, mask) = multicast(4)?;
                format!(
                    "cp.async.bulk.shared::cluster.global.{AT_BARRIER}{how} [%first], [$2], $3, [$1]{mask}"
                )
            }
            ["shared", "cta", "to", "global"] => {
                "cp.async.bulk.global.shared::cta.bulk_group [$0], [$1], $2".into()
            }
            ["shared", "cta", "to", "cluster"] => {
                format!(
                    "cp.async.bulk.shared::cluster.shared::cta.{AT_BARRIER} [%first], [$2], $3, [$1]"
                )
            }
            ["tensor", "g2s", "cta", "tile", rank] => {
                let (tile, _) = boxed(2, rank)?;
                format!(
                    "cp.async.bulk.tensor.{rank}.shared::cta.global.{AT_BARRIER} [$0], {tile}, [$1]"
                )
            }
            ["tensor", "g2s", "tile", rank] => {
                let (tile, next) = boxed(2, rank)?;
                let (how, mask) = multicast(next)?;
                format!(
                    "cp.async.bulk.tensor.{rank}.shared::cluster.global.{AT_BARRIER}{how} [%first], {tile}, [$1]{mask}"
                )
            }
            ["tensor", "s2g", "tile", rank] => {
                let (tile, _) = boxed(1, rank)?;
                format!("cp.async.bulk.tensor.{rank}.global.shared::cta.bulk_group {tile}, [$0]")
            }
            ["tensor", "reduce", combine, "tile", rank] => {
                let (tile, _) = boxed(1, rank)?;
                format!(
                    "cp.reduce.async.bulk.tensor.{rank}.global.shared::cta.{combine}.bulk_group {tile}, [$0]"
                )
            }
            _ => return None,
        })
    }
}
