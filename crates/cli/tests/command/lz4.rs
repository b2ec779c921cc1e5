//! `warpsmith lz4` and `warpsmith bench lz4`.

use super::Folder;
use std::fs::File;
use std::io::Read;
use std::process::Command;

fn text() -> Vec<u8> {
    (0..20_000).flat_map(|line| format!("line {line}\n").into_bytes()).collect()
}

impl Folder {
    /// Holds `text`, and that compressed as `text.lz4`.
    fn with_frame() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.put("text", text());
        folder.run(0, "lz4 text text.lz4");
        folder
    }
}

#[test]
fn files_and_pipes_make_the_round_trip() {
    let folder = Folder::with_frame();
    let (frame, mut read) = (folder.bytes("text.lz4"), Vec::new());
    lz4_flex::frame::FrameDecoder::new(&frame[..]).read_to_end(&mut read).unwrap();
    assert!(read == text() && frame.len() < read.len() / 2);
    assert!(folder.run(0, "lz4 -d --device cpu text.lz4 -").into_bytes() == text());

    let mut piped = Command::new(env!("CARGO_BIN_EXE_warpsmith"));
    piped.args(["lz4", "-", "-"]).stdin(File::open(folder.0.path().join("text")).unwrap());
    folder.put("piped.lz4", &piped.output().unwrap().stdout);
    folder.run(0, "lz4 -d piped.lz4 again");
    assert!(folder.bytes("again") == text());
}

#[test]
fn only_force_replaces_a_file_and_never_the_input() {
    let folder = Folder::with_frame();
    folder.put("out", b"precious");
    assert!(folder.run(2, "lz4 -d text.lz4 out").contains("-f"));
    assert!(folder.run(2, "lz4 -f out ./out").contains("input"));
    assert!(folder.run(2, "lz4 -f missing out").contains("cannot read missing"));
    assert!(folder.run(2, "lz4 -f . out").contains("cannot read ."));
    assert_eq!(folder.bytes("out"), b"precious");
    folder.run(0, "lz4 -df text.lz4 out");
    assert!(folder.bytes("out") == text());
}

#[test]
fn bad_input_names_its_cause_and_changes_no_file() {
    let folder = Folder::with_frame();
    let frame = folder.bytes("text.lz4");
    let wrong_sum = [&frame[..frame.len() - 1], &[!frame[frame.len() - 1]]].concat();
    folder.put("out", b"precious");
    for (bad, cause) in
        [(&frame[..frame.len() / 2], "truncated"), (&wrong_sum, "checksum"), (&text(), "not LZ4")]
    {
        folder.put("bad", bad);
        for line in ["lz4 -d bad new", "lz4 -d -f bad out"] {
            let error = folder.run(1, line);
            assert!(error.starts_with("error[data]") && error.contains(cause), "{error}");
        }
        assert_eq!((folder.count_files(), &folder.bytes("out")[..]), (4, &b"precious"[..]));
    }
}

#[cfg(unix)]
mod in_a_shell {
    use super::*;

    impl Folder {
        /// Runs a script in which `lz4` is ours, and gives all that it printed.
        fn shell(&self, script: &str) -> String {
            let script =
                format!("exec 2>&1; lz4() {{ \"$0\" lz4 --device cpu \"$@\"; }}; {script}");
            let mut shell = Command::new("sh");
            shell.args(["-c", &script, env!("CARGO_BIN_EXE_warpsmith")]).current_dir(self.0.path());
            String::from_utf8(shell.output().unwrap().stdout).unwrap()
        }
    }

    #[test]
    fn the_tools_everyday_forms_work() {
        let folder = Folder::with_frame();
        for script in [
            "cp text a; lz4 a; rm a; lz4 a.lz4; cat a",
            "cp text b; lz4 --rm -1 b; test ! -e b && lz4 -dk b.lz4 && test -e b.lz4 && cat b",
            "lz4 <text | lz4 -d",
            "lz4 -zc text.lz4 | lz4 -d - | lz4 -dc",
            "lz4 -t text.lz4 && lz4 -dc text.lz4",
            "cp text c; cp text d; lz4 -m c d; rm c d; lz4 -dm c.lz4 d.lz4; cmp c d && cat c",
            "mkdir -p e/f; cp text e/f; lz4 -r --rm e; lz4 -dr e; cat e/f/text",
            "lz4 -q9 -B4 -T2 <text | lz4 -d -12",
            "lz4 -V >/dev/null && lz4 --no-sparse -dc text.lz4",
            ": >empty; lz4 -dc empty text.lz4",
            "tar -I \"$0 lz4\" -cf t.tar.lz4 text; lz4 -t t.tar.lz4; tar -I \"$0 lz4\" -xOf t.tar.lz4",
            "touch -t 202001010000 text; lz4 -f text; find text.lz4 -newer text; cat text",
        ] {
            let said = folder.shell(script);
            assert!(said.as_bytes() == text(), "{script}: {said:.300}");
        }
    }

    #[test]
    fn what_cannot_be_honoured_is_said() {
        let folder = Folder::with_frame();
        for (flags, words) in
            [("-9", "level 9"), ("-f12", "level 12"), ("--best", "level 12"), ("--fast=3", "fast")]
        {
            let said = folder.shell(&format!("lz4 -f {flags} text; echo $?"));
            assert!(said.contains(words) && said.ends_with("\n0\n"), "{said}");
        }
        assert!(folder.run(2, "lz4 -BD text out").contains("-BD"));
        assert!(folder.run(2, "lz4 -d text").contains("does not end in .lz4"));
        assert!(folder.run(1, "lz4 -t text.lz4 text").contains("text: this is not LZ4"));
    }

    #[test]
    fn an_input_is_removed_only_once_a_file_holds_its_data() {
        let folder = Folder::with_frame();
        folder.put("bad.lz4", &folder.bytes("text.lz4")[..99]);
        folder.shell(
            "lz4 --rm text; lz4 --rm -c text >/dev/null; lz4 --rm -t text.lz4; lz4 --rm -d bad.lz4",
        );
        assert!(["text", "text.lz4", "bad.lz4"].iter().all(|name| folder.has(name)));
    }

    #[test]
    fn the_checker_works_while_standard_output_is_written() {
        let script =
            "on() { timeout 240 \"$0\" lz4 --device check \"$@\"; }; echo small | on | on -d";
        assert_eq!(Folder::new().shell(script), "small\n");
    }

    #[test]
    fn a_private_file_stays_private_and_no_file_becomes_set_id() {
        let folder = Folder::with_frame();
        let mode = |script| folder.shell(&format!("{script}; ls -l out | cut -c1-10"));
        assert_eq!(mode("chmod 600 text; lz4 text out"), "-rw-------\n");
        assert_eq!(mode("cat text | lz4 -f - out"), "-rw-------\n");
        assert_eq!(mode("chmod 6775 text; lz4 -f text out"), "-rwxrwxr-x\n");
    }

    #[test]
    fn the_input_is_known_behind_a_link_or_a_stream() {
        let folder = Folder::with_frame();
        for script in
            ["ln -s text link; lz4 -f text link", "lz4 -f - text <text", "lz4 text - >>text"]
        {
            assert!(folder.shell(script).contains("never overwritten"), "{script}");
        }
        assert!(folder.bytes("text") == text());
    }

    #[test]
    fn a_stream_may_be_named_or_closed_early() {
        let folder = Folder::with_frame();
        folder.shell("lz4 -d text.lz4 /dev/stdout >out; lz4 -df text.lz4 /dev/stdout >>out");
        assert!(folder.bytes("out") == text().repeat(2));
        assert_eq!(folder.shell("lz4 -d text.lz4 - | head -n 1"), "line 0\n");
    }

    #[test]
    fn a_write_that_fails_leaves_nothing() {
        let folder = Folder::with_frame();
        for script in
            ["lz4 text new/", "ulimit -f 8; lz4 text new", "ulimit -f 8; lz4 -df text.lz4 text"]
        {
            let said = folder.shell(&format!("{script}; echo $?"));
            assert!(said.starts_with("error[io]") && said.ends_with("\n2\n"), "{script}: {said}");
        }
        assert!(folder.count_files() == 2 && folder.bytes("text") == text());
    }

    /// The pipe holds less than the text, so what follows `cat` comes once the draft is there.
    #[test]
    fn what_happens_meanwhile_harms_no_file() {
        let folder = Folder::with_frame();
        let said = folder.shell("{ cat text; echo theirs >out; } | lz4 - out; cat out");
        assert!(said.starts_with("error[io]") && said.ends_with("\ntheirs\n"), "{said}");
        let killed =
            "mkfifo pipe; \"$0\" lz4 -f pipe out & exec 3>pipe; cat text >&3; kill $!; wait";
        assert!(folder.shell(&format!("{killed}; cat out")).ends_with("theirs\n"));
        assert_eq!(folder.count_files(), 4);
    }
}

#[test]
fn the_benchmark_reports_both_ways_for_both_sizes() {
    let folder = Folder::with_frame();
    let report = folder.run(0, "bench lz4 --device cpu --input text");
    let has = |words| report.lines().any(|line| line.starts_with(words) && line.contains("GB/s"));
    assert!(has("lz4 compress text 4 KiB") && has("lz4 decompress text 64 KiB"), "{report}");
}
