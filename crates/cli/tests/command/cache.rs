//! What the command keeps between runs, and where it will not.

use super::*;
use std::os::unix::fs::PermissionsExt;
use std::time::UNIX_EPOCH;

const STEPS: u32 = 1500;

impl Folder {
    /// Holds `k.ptx` and `k.ispc`. Each is slow to compile, and starts from a global variable.
    fn with_long_kernels() -> Self {
        let folder = Self::new();
        let steps = |step: fn(u32) -> String| (0..STEPS).map(step).collect::<String>();
        let ptx = steps(|it| format!("mul.lo.u32 %x, %x, 3; xor.b32 %x, %x, {it};\n"));
        folder.kernel(
            ".global .u32 seed = 5;",
            &format!("ld.u32 %x, [seed]; {ptx} st.u32 [%a], %x;"),
        );
        let ispc = steps(|it| format!("x = x * 3 ^ {it};\n"));
        let export = "export void k(uniform uint a[], uniform int unused)";
        let body = format!("{{ uniform uint x = seed; {ispc} a[0] = x; }}");
        folder.put("k.ispc", format!("uniform uint seed = 5; {export} {body}"));
        folder
    }

    /// Gives standard error.
    fn run_cached(&self, cache: &str, file: &str, device: &str) -> String {
        let line = format!("run {file} --device {device} --block 1 --save=0=y.npy -- 'u32[1]' 0");
        let ran = self.run_script(&format!(
            "umask 0; HOME=$PWD/home WARPSMITH_CACHE={cache} warpsmith {line}"
        ));
        assert!(ran.status.success(), "{ran:?}");
        let expected = (0..STEPS).fold(5u32, |x, step| x.wrapping_mul(3) ^ step);
        assert_eq!(self.words("y.npy"), [expected]);
        String::from_utf8(ran.stderr).unwrap()
    }

    /// Makes the one file of code look old, and says whether it did already.
    fn age(&self, cache: &str) -> bool {
        let mut files = self.0.path().join(cache).join("code").read_dir().unwrap();
        let file = File::open(files.next().unwrap().unwrap().path()).unwrap();
        assert!(files.next().is_none(), "{cache} has several files");
        let was_old = file.metadata().unwrap().modified().unwrap() == UNIX_EPOCH;
        file.set_modified(UNIX_EPOCH).unwrap();
        was_old
    }
}

#[test]
fn kernels_with_variables_and_ispc_are_compiled_once() {
    let folder = Folder::with_long_kernels();
    for device in device_names().into_iter().filter(|name| name != "check") {
        for file in ["k.ptx", "k.ispc"] {
            let cache = format!("{device}-{file}");
            for is_known in [false, true] {
                folder.run_cached(&cache, file, &device);
                assert_eq!(folder.age(&cache), is_known, "{cache}");
            }
        }
    }
}

#[test]
fn nothing_that_others_can_write_is_used() {
    let folder = Folder::with_long_kernels();
    for (open, mode) in [("open", 0o777), ("group", 0o770), ("inner/code", 0o1777)] {
        let (path, cache) = (folder.0.path().join(open), open.trim_end_matches("/code"));
        fs::create_dir_all(&path).unwrap();
        fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
        assert!(folder.run_cached(cache, "k.ptx", "cpu").contains("others can write"));
        assert_eq!(path.read_dir().unwrap().count(), 0);
    }
    folder.run_cached("own", "k.ptx", "cpu");
    folder.age("own");
    folder.run_script("chmod 666 own/code/*");
    folder.run_cached("own", "k.ptx", "cpu");
    assert!(!folder.age("own"));
}

#[test]
fn a_word_for_off_or_on_names_no_folder() {
    let folder = Folder::with_long_kernels();
    for word in ["0", "OFF", "Off", "false", "no", "1"] {
        folder.run_cached(word, "k.ptx", "cpu");
        assert_eq!((folder.has(word), folder.has("home")), (false, word == "1"), "{word}");
    }
}
