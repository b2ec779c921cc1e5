//! What `run` saves and prints: all of it, apart, or nothing.

use super::*;

const PROGRAM: &str =
    r#"export void k(uniform int x[], uniform int y[]) { print("hello\n"); x[0] = 1; y[0] = 2; }"#;

impl Folder {
    fn with_program() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.put("k.ispc", PROGRAM);
        folder
    }

    /// The exit status and standard error of a script in which `run` runs the program.
    fn script(&self, device: &str, script: &str) -> (Option<i32>, String) {
        let run = format!(
            "run() {{ warpsmith run k.ispc --device {device} \"$@\" -- 'i32[1]' 'i32[1]'; }}"
        );
        let ran = self.run_script(&format!("{run}; {script}"));
        (ran.status.code(), String::from_utf8(ran.stderr).unwrap())
    }
}

#[test]
fn if_one_save_fails_no_other_happens() {
    let folder = Folder::with_program();
    folder.put("old.npy", "precious");
    // The second name is too long for a file, which shows only when it takes its place.
    for failing in ["/dev/full".into(), "n".repeat(300)] {
        let saves =
            format!("--save=0=old.npy --save=0=new.npy --save=1={failing} --save=1=last.npy");
        assert_eq!(folder.script("cpu", &format!("run {saves}")).0, Some(2));
        assert_eq!((folder.count_files(), &folder.bytes("old.npy")[..]), (2, &b"precious"[..]));
    }
    assert_eq!(folder.script("cpu", "run --save=0=old.npy --save=1=new.npy").0, Some(0));
    assert_eq!([folder.words("old.npy"), folder.words("new.npy")], [[1], [2]]);
    assert_eq!(folder.count_files(), 3);
}

#[test]
fn a_protected_file_is_never_replaced() {
    let folder = Folder::with_program();
    folder.script("cpu", "printf precious >kept; chmod 444 kept; ln -s kept link");
    for line in [
        "run --save=0=new.npy --save=1=kept",
        "run --save=1=link",
        "warpsmith ispc k.ispc -o kept",
        "warpsmith build k.ispc --target ptx -o kept",
    ] {
        let (status, error) = folder.script("cpu", line);
        assert!(status == Some(2) && error.contains("write-protected"), "{line}: {error}");
        assert_eq!((folder.count_files(), &folder.bytes("kept")[..]), (3, &b"precious"[..]));
    }
}

#[test]
fn prints_keep_out_of_an_array_on_standard_output() {
    let folder = Folder::with_program();
    for device in ["cpu", "check"] {
        for line in ["run --save=1=- >y.npy", "run --save=1=/dev/stdout | cat >y.npy"] {
            assert_eq!(folder.script(device, line), (Some(0), "hello\n".into()));
            assert_eq!(folder.words("y.npy"), [2]);
        }
        assert_eq!(folder.script(device, "run --save=1=- >y.npy 2>&1").0, Some(2));
    }
    let (_, table) = folder.script("check", "run --count-accesses --save=1=- >y.npy");
    assert!(table.contains("uncoalesced") && folder.words("y.npy") == [2]);
}

#[test]
fn lost_prints_are_an_error_and_nothing_is_saved() {
    let folder = Folder::with_program();
    for device in ["cpu", "check"] {
        let (status, error) = folder.script(device, "run --save=0=y.npy >/dev/full");
        assert!(status == Some(2) && error.contains("printed") && !folder.has("y.npy"), "{error}");
    }
}

#[test]
fn prints_that_a_device_has_no_room_for_are_an_error() {
    let folder = Folder::new();
    let print = |fields: usize| {
        let format = "%c".repeat(fields).bytes().map(|it| format!("{it}, ")).collect::<String>();
        let head = format!(
            ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 v);
             .global .b8 format[] = {{{format} 0}};"
        );
        let call = "cvta.global.u64 %c, format; .param .b64 f; .param .b64 v; .param .b32 r;
            st.param.b64 [f], %c; st.param.b64 [v], %a; call (r), vprintf, (f, v);";
        folder.kernel(&head, call);
    };
    print(100);
    let line = "run k.ptx --device cpu --block 256 --save=0=y.npy";
    assert!(folder.run(2, &format!("{line} --grid 100 -- u32[200] 0")).contains("lost"));
    assert!(folder.run(2, "build k.ptx --target x86 -o k.o").contains("prints"));
    print(127);
    assert!(folder.run(2, &format!("{line} -- u32[200] 0")).contains("127 values"));
    assert!(!folder.has("y.npy"));
}
