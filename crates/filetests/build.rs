//! Makes a test of each file under `files`. The text is built in, so the tests run anywhere.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=files");
    let mut code = String::new();
    for folder in Path::new("files").canonicalize()?.read_dir()? {
        let folder = folder?;
        code += &format!("mod {} {{\n", folder.file_name().display());
        for file in folder.path().read_dir()? {
            let path = file?.path();
            let name = path.file_stem().unwrap_or_default().display();
            code += &format!("#[test] fn {name}() {{ crate::test(include_str!({path:?})); }}\n");
        }
        code += "}\n";
    }
    let out = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(Path::new(&out).join("tests.rs"), code)
}
