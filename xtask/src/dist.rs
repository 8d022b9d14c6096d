//! `cargo xtask dist`: one tree of files, packed by `tar`, `dpkg-deb` and `rpmbuild`.

use std::env::consts::ARCH;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use heddle_interop::{Layout, output_of};
use walkdir::WalkDir;

use crate::fetch;
use crate::shell::{self, checkout};

/// RHEL 8's. Zig links against this version's symbols, whatever the machine has.
const GLIBC: &str = "2.28";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const UNIT: &str = "lib/systemd/system/heddle.service";
/// The manual, and all that it links to.
const MANUAL: [&str; 7] = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "ARCHITECTURE.md",
    "docs",
    "scenarios",
    "monitoring",
];

#[derive(clap::Args)]
pub struct Args {
    /// Cargo's profile. `release` builds sooner, and gives a slower binary
    #[arg(long, default_value = "dist", value_parser = ["dist", "release"])]
    profile: String,
}

pub fn run(args: Args) -> Result<()> {
    for (program, package) in [("dpkg-deb", "dpkg"), ("rpmbuild", "rpm")] {
        output_of(Command::new(program).arg("--version")).with_context(|| {
            format!("{program} is needed (on Debian: apt-get install {package})")
        })?;
    }
    let target = Layout::of_this_build()?.root.with_file_name("");
    let (binary, out) = (build(&args.profile, &target)?, target.join("packages"));
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    fs::create_dir(&out)?;
    let scratch = tempfile::tempdir()?;
    for (name, pack) in [("tar", tarball as Packer), ("deb", deb), ("rpm", rpm)] {
        let dir = scratch.path().join(name);
        println!("{}", pack(&binary, &dir, &out)?.display());
    }
    Ok(())
}

/// It is given the binary, a folder of its own and the folder for packages, and returns its package.
type Packer = fn(&Path, &Path, &Path) -> Result<PathBuf>;

fn build(profile: &str, target: &Path) -> Result<PathBuf> {
    let (zig, triple) = (fetch::zig()?, format!("{ARCH}-unknown-linux-gnu"));
    let mut cargo = Command::new(zig.join("bin/cargo-zigbuild"));
    cargo.env("PYTHONPATH", zig).args(["zigbuild", "--locked", "-p", "heddle-yarn"]);
    shell::run(cargo.args(["--profile", profile, "--target", &format!("{triple}.{GLIBC}")]))?;
    Ok(target.join(triple).join(profile).join("heddle"))
}

fn write(file: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(file.parent().context("a file has no folder")?)?;
    fs::write(file, content).with_context(|| format!("cannot write {}", file.display()))
}

fn template(name: &str) -> Result<String> {
    let text = fs::read_to_string(checkout().join("packaging").join(name))?;
    Ok(text.replace("@VERSION@", VERSION).replace("@GLIBC@", GLIBC))
}

/// Puts all that is installed under `prefix`. Systems differ in where zsh looks.
fn stage(binary: &Path, prefix: &Path, zsh_dir: &str) -> Result<()> {
    write(&prefix.join("bin/heddle"), fs::read(binary)?)?;
    write(&prefix.join(UNIT), template("heddle.service")?)?;
    let zsh = format!("zsh/{zsh_dir}/_heddle");
    for (shell, file) in [
        ("bash", "bash-completion/completions/heddle"),
        ("fish", "fish/vendor_completions.d/heddle.fish"),
        ("zsh", &zsh),
    ] {
        let script = output_of(Command::new(binary).args(["completions", shell]))?;
        write(&prefix.join("share").join(file), script)?;
    }
    let pages = prefix.join("share/man/man1");
    fs::create_dir_all(&pages)?;
    output_of(Command::new(binary).arg("man-pages").arg(&pages))?;
    output_of(Command::new("gzip").args(["--no-name", "--best", "--recursive"]).arg(pages))?;
    // Some systems leave out share/doc, so the monitoring files have a place of their own too.
    let manual = MANUAL.map(|source| (source, "share/doc/heddle"));
    for (source, to) in manual.into_iter().chain([("monitoring", "share/heddle")]) {
        for entry in WalkDir::new(checkout().join(source)) {
            let file = entry?.into_path();
            if file.is_file() {
                write(&prefix.join(to).join(file.strip_prefix(checkout())?), fs::read(&file)?)?;
            }
        }
    }
    Ok(())
}

/// The builder's umask must not reach the package. Returns the bytes of all files.
fn set_modes(dir: &Path) -> Result<u64> {
    let mut bytes = 0;
    for entry in WalkDir::new(dir) {
        let entry = entry?;
        let is_open = entry.file_type().is_dir() || entry.path().ends_with("bin/heddle");
        let mode = if is_open { 0o755 } else { 0o644 };
        fs::set_permissions(entry.path(), Permissions::from_mode(mode))?;
        bytes += entry.metadata()?.len();
    }
    Ok(bytes)
}

/// Its one folder has the layout of `/usr/local`.
fn tarball(binary: &Path, dir: &Path, out: &Path) -> Result<PathBuf> {
    let name = format!("heddle-{VERSION}-{ARCH}-linux");
    let (prefix, package) = (dir.join(&name), out.join(format!("{name}.tar.gz")));
    stage(binary, &prefix, "site-functions")?;
    write(&prefix.join(UNIT), template("heddle.service")?.replace("/usr/bin/", "/usr/local/bin/"))?;
    set_modes(dir)?;
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--owner=0", "--group=0", "--sort=name", "--file"]);
    shell::run(tar.arg(&package).arg("--directory").arg(dir).arg(name))?;
    Ok(package)
}

fn deb(binary: &Path, dir: &Path, out: &Path) -> Result<PathBuf> {
    let architecture = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => bail!("no package is made for {other}; use `cargo install`"),
    };
    stage(binary, &dir.join("usr"), "vendor-completions")?;
    fs::create_dir(dir.join("DEBIAN"))?;
    let kib = set_modes(dir)?.div_ceil(1024).to_string();
    let control = template("deb/control")?.replace("@ARCHITECTURE@", architecture);
    write(&dir.join("DEBIAN/control"), control.replace("@KIB@", &kib))?;
    for (script, source) in [("prerm", "prerm"), ("postinst", "reload"), ("postrm", "reload")] {
        let file = dir.join("DEBIAN").join(script);
        write(&file, template(&format!("deb/{source}"))?)?;
        fs::set_permissions(file, Permissions::from_mode(0o755))?;
    }
    let package = out.join(format!("heddle_{VERSION}_{architecture}.deb"));
    // Older systems cannot read the zstd that some newer ones write by default.
    let options = ["--root-owner-group", "-Zgzip", "--build"];
    shell::run(Command::new("dpkg-deb").args(options).arg(dir).arg(&package))?;
    Ok(package)
}

fn rpm(binary: &Path, dir: &Path, out: &Path) -> Result<PathBuf> {
    let (files, spec) = (dir.join("files"), dir.join("heddle.spec"));
    stage(binary, &files.join("usr"), "site-functions")?;
    set_modes(&files)?;
    write(&spec, template("heddle.spec")?)?;
    let name = format!("heddle-{VERSION}-1.{ARCH}.rpm");
    let mut rpmbuild = Command::new("rpmbuild");
    for definition in [
        format!("_topdir {}", dir.display()),
        format!("files_dir {}", files.display()),
        format!("_rpmdir {}", out.display()),
        format!("_rpmfilename {name}"),
        "_binary_payload w6.gzdio".to_owned(),
        "_buildhost localhost".to_owned(),
        "_build_id_links none".to_owned(),
        // The files are packed as they are.
        "__os_install_post %{nil}".to_owned(),
        "debug_package %{nil}".to_owned(),
    ] {
        rpmbuild.arg("--define").arg(definition);
    }
    shell::run(rpmbuild.args(["--quiet", "-bb"]).arg(spec))?;
    Ok(out.join(name))
}
