//! Suppressing findings, and writing them for other programs.

use super::*;
use serde_json::{Value, json};

const CHECK: &str = "check k.ptx --grid 2 --block 1";
const ARGS: &str = "-- u32[1] u32[1]";

/// The blocks race in a library on line 12 of `main.cu`, and overrun `b` on line 13.
fn faulty() -> Folder {
    let folder = Folder::new();
    folder.kernel(
        r#".file 1 "app/main.cu" .file 2 "/opt/my lib/put.cuh""#,
        "mov.u32 %x, %ctaid.x;
        .loc 1 12 5
        .loc 2 70 3, inlined_at 1 12 5
        st.global.u32 [%a], %x;
        .loc 1 13 5
        st.global.u32 [%b + 4], %x;",
    );
    folder
}

impl Folder {
    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.bytes(name)).unwrap()
    }

    /// The exit status and standard error, with a file of rules in the environment.
    fn run_with_rules(&self, rules: &str, line: &str) -> (Option<i32>, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpsmith"));
        command.args(line.split(' ')).env("WARPSMITH_SUPPRESSIONS", rules);
        let output = command.current_dir(self.0.path()).output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    }
}

fn with<'a>(list: &'a Value, key: &str, wanted: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|it| it[key] == wanted).unwrap()
}

#[test]
fn only_what_no_rule_fits_fails_the_launch() {
    let folder = faulty();
    folder.put("races", "\u{feff}# Known.\r\nrace file=put.cuh:70\r\n");
    folder.put("overruns", "bounds kernel=k file=app/*.cu:10-13");
    let errors = folder.run(1, &format!("{CHECK} --suppress races {ARGS}"));
    assert!(errors.contains("error[bounds]") && !errors.contains("error[race]"), "{errors}");
    assert!(errors.contains("note: 1 finding was suppressed"), "{errors}");

    let line = format!("{CHECK} --suppress overruns --save=0=a.npy {ARGS}");
    let ran = folder.run_with_rules("races", &line);
    assert_eq!(ran, (Some(0), "note: 2 findings were suppressed\n".into()));
    assert!(folder.has("a.npy"));
}

#[test]
fn a_fault_of_compiled_code_is_never_suppressed() {
    let folder = faulty();
    folder.put("all", "*");
    for device in device_names().iter().filter(|name| *name == "cpu") {
        let line = format!("run k.ptx --block 1 --device {device} --suppress all {ARGS}");
        assert!(folder.run(1, &line).contains("error[bounds]"));
    }
}

#[test]
fn bad_rules_are_refused_before_anything_runs() {
    let folder = Folder::new();
    folder.kernel("", "");
    folder.put("rules", "race\nrace line=3\n");
    assert!(folder.run(2, &format!("{CHECK} --suppress rules {ARGS}")).contains("rules:2"));
    let (status, errors) = folder.run_with_rules("absent", &format!("{CHECK} {ARGS}"));
    assert!(status == Some(2) && errors.contains("WARPSMITH_SUPPRESSIONS"), "{errors}");
}

#[test]
fn reports_hold_errors_and_suppressed_findings() {
    let folder = faulty();
    folder.put("rules", "bounds");
    folder.run(1, &format!("{CHECK} --suppress rules --json f.json --sarif f.sarif {ARGS}"));

    let findings = &folder.json("f.json")["findings"];
    let race = with(findings, "class", "race");
    assert_eq!([&race["kernel"], &race["severity"]], ["k", "error"]);
    assert_eq!(
        [&race["suppressed"], &with(findings, "class", "bounds")["suppressed"]],
        [false, true]
    );
    let place = &race["places"][0];
    assert_eq!(
        [&place["file"], &place["related"][0]["file"]],
        ["app/main.cu", "/opt/my lib/put.cuh"]
    );
    assert_eq!([&place["line"], &place["column"], &place["related"][0]["line"]], [12, 5, 70]);

    let run = &folder.json("f.sarif")["runs"][0];
    assert_eq!(run["invocations"][0]["executionSuccessful"], true);
    let race = with(&run["results"], "ruleId", "race");
    let rule = race["ruleIndex"].as_u64().unwrap() as usize;
    assert_eq!(run["tool"]["driver"]["rules"][rule]["id"], "race");
    let place = json!({
        "artifactLocation": { "uri": "app/main.cu" },
        "region": { "startLine": 12, "startColumn": 5 },
    });
    assert_eq!(race["locations"][0]["physicalLocation"], place);
    let library = &race["relatedLocations"][1]["physicalLocation"]["artifactLocation"];
    assert_eq!(library["uri"], "file:///opt/my%20lib/put.cuh");
    assert_eq!(race["suppressions"], json!([]));
    assert_eq!(with(&run["results"], "ruleId", "bounds")["suppressions"][0]["kind"], "external");
}

#[test]
fn reports_are_written_however_the_run_ends() {
    let folder = Folder::new();
    folder.kernel("", "");
    let printed = folder.run(0, &format!("{CHECK} --json - --sarif f.sarif {ARGS}"));
    assert_eq!(printed.parse::<Value>().unwrap(), json!({ "version": 1, "findings": [] }));
    assert_eq!(folder.json("f.sarif")["runs"][0]["results"], json!([]));

    folder.kernel("", "nonsense;");
    folder.run(2, &format!("{CHECK} --sarif f.sarif {ARGS}"));
    let invocation = &folder.json("f.sarif")["runs"][0]["invocations"][0];
    assert_eq!(invocation["executionSuccessful"], false);
    assert_eq!(invocation["toolExecutionNotifications"][0]["level"], "error");
}

#[test]
fn a_report_replaces_no_input_and_no_other_output() {
    let folder = faulty();
    folder.put("rules", "race");
    for options in ["--json k.ptx", "--suppress rules --sarif rules"] {
        assert!(folder.run(2, &format!("{CHECK} {options} {ARGS}")).contains("is an input"));
    }
    for options in ["--json f --sarif ./f", "--json - --save=0=-"] {
        assert!(folder.run(2, &format!("{CHECK} {options} {ARGS}")).contains("two outputs"));
    }
}

#[test]
fn a_buffer_may_start_unwritten() {
    let folder = Folder::new();
    folder.kernel("", "ld.global.u32 %x, [%a]; st.global.u32 [%b], %x;");
    folder.save("a.npy", Array { header: header("u32", &[1]), bytes: 7u32.to_le_bytes().into() });
    let errors = folder.run(1, "check k.ptx --block 1 -- unwritten:u32[1] u32[1]");
    assert!(errors.contains("error[uninit]"), "{errors}");
    for device in device_names() {
        let launch = format!("run k.ptx --block 1 --device {device} --save=1=b.npy");
        folder.run(0, &format!("{launch} -- a.npy unwritten:u32[2]"));
        assert_eq!(folder.words("b.npy"), [7, 0]);
    }
}
