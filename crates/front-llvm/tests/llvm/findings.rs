//! What the checker can tell of imported code, and the lines that it shows.

use crate::harness::{cuda, function, launch};
use warpsmith::{Device, ErrorKind, Finding, Grid};

/// Checks one thread, whose input is this number.
fn finding(items: &str, body: &str, input: u32) -> Option<Finding> {
    let (device, kernel) = (Device::open("check").unwrap(), function(&cuda(items, body)));
    let ran = launch(&device, &kernel, Grid::new([1; 3], [1; 3]), &mut [vec![input], vec![0; 4]]);
    ran.err().map(|error| error.findings()[0].clone())
}

/// `best` is set only if `given` is not zero.
const PICK: &str = "define i32 @pick(i32 %given) {
      %best = alloca i32
      %is_given = icmp ne i32 %given, 0
      br i1 %is_given, label %set, label %end
    set:
      store i32 5, ptr %best
      br label %end
    end:
      %result = load i32, ptr %best
      ret i32 %result
    }";

#[test]
fn a_variable_that_is_set_on_one_path_is_unwritten_on_the_other() {
    let body = "%given = load i32, ptr %in
        %picked = call i32 @pick(i32 %given)
        store i32 %picked, ptr %out";
    assert_eq!(finding(PICK, body, 1), None);
    assert_eq!(finding(PICK, body, 0).map(|it| it.kind), Some(ErrorKind::Uninit));
}

#[test]
fn a_variable_does_not_outlive_its_call() {
    // It picks with the input, and then with one less.
    let body = "%first = load i32, ptr %in
        br label %again
      again:
        %given = phi i32 [%first, %entry], [%next, %again]
        %picked = call i32 @pick(i32 %given)
        store i32 %picked, ptr %out
        %next = sub i32 %given, 1
        %is_first = icmp eq i32 %given, %first
        br i1 %is_first, label %again, label %done
      done:";
    assert_eq!(finding(PICK, body, 2), None);
    assert_eq!(finding(PICK, body, 1).map(|it| it.kind), Some(ErrorKind::Uninit));
}

/// Random flow graphs with no loops, in which the input's bits choose the way.
#[test]
fn a_variable_is_unwritten_exactly_when_the_path_misses_its_store() {
    const BLOCKS: usize = 24;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let store = random.usize(..BLOCKS);
        let mut target = |from: usize| BLOCKS.min(from + 1 + random.usize(..3) / 2 * 2);
        let ways = Vec::from_iter((0..BLOCKS).map(|from| [target(from), target(from)]));
        let mut body = "%x = alloca i32\n%bits = load i32, ptr %in\nbr label %b0\n".to_owned();
        for (at, [clear, set]) in ways.iter().enumerate() {
            let work = if at == store { "store i32 1, ptr %x" } else { "" };
            body += &format!(
                "b{at}:\n{work}\n%s{at} = lshr i32 %bits, {at}\n%c{at} = trunc i32 %s{at} to i1
                br i1 %c{at}, label %b{set}, label %b{clear}\n"
            );
        }
        body += &format!("b{BLOCKS}:\n%value = load i32, ptr %x\nstore i32 %value, ptr %out");
        let bits = random.u32(..);
        let next = |&at: &usize| Some(ways.get(at)?[bits as usize >> at & 1]);
        let is_set = std::iter::successors(Some(0), next).any(|at| at == store);
        assert_eq!(finding("", &body, bits).is_none(), is_set, "{body}");
    }
}

#[test]
fn a_fault_in_a_library_shows_its_line_and_the_users() {
    let items = r#"define void @library() {
          call void @llvm.trap(), !dbg !6
          ret void
        }
        !0 = !DIFile(filename: "main.cu", directory: "/app")
        !1 = !DIFile(filename: "/cuda/lib.cuh", directory: "/app")
        !2 = distinct !DISubprogram(file: !0)
        !3 = distinct !DISubprogram(file: !1)
        !4 = !DILocation(line: 7, column: 3, scope: !2)
        !5 = !DILocation(line: 50, scope: !3, inlinedAt: !4)
        !6 = !DILocation(line: 99, scope: !3)"#;
    let lines = |body| {
        let place = finding(items, body, 0).unwrap().places.remove(0);
        let all = std::iter::once(&place).chain(&place.related);
        Vec::from_iter(all.map(|it| format!("{}:{}", it.file.replace('\\', "/"), it.line)))
            .join(" ")
    };
    assert_eq!(lines("call void @llvm.trap(), !dbg !5"), "/app/main.cu:7 /cuda/lib.cuh:50");
    assert_eq!(lines("call void @library(), !dbg !5"), "/app/main.cu:7 /cuda/lib.cuh:99");
}
