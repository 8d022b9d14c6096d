//! Compiles `proto/` in pure Rust, so that building needs no `protoc`.

use std::error::Error;
use std::path::PathBuf;

const FILES: &[&str] =
    &["rpc", "tokens", "client", "master", "tracker", "containers", "admin", "standby", "records"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_imports(true).open_files(FILES.iter().map(|name| format!("{name}.proto")))?;
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    prost_build::Config::new()
        .bytes([".hadoop.yarn.ContainerStatusProto.capability"])
        .skip_debug([".hadoop.common.TokenProto"])
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
