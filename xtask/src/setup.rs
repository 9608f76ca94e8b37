//! Finds clang, and installs the system packages that are missing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};

use crate::shell::{self, entries, file_name};

const CLANG_VARIABLE: &str = "CALLSMITH_CLANG";

/// A program, and the Debian package that provides it.
pub type Need = (&'static str, &'static str);

/// The installation of clang that callsmith will use.
pub struct Clang {
    pub program: PathBuf,
    /// Such as `/usr/lib/llvm-14/lib/clang/14.0.6`.
    resource_dir: PathBuf,
}

impl Clang {
    fn find() -> Result<Option<Self>> {
        let found = match chosen_clang() {
            Some(chosen) => which::which(chosen).ok(),
            None => which::which("clang").ok().or_else(newest_numbered_clang),
        };
        let Some(program) = found else {
            return Ok(None);
        };
        let answer = shell::capture(Command::new(&program).arg("-print-resource-dir"))?;
        Ok(Some(Self {
            program,
            resource_dir: answer.trim_end().into(),
        }))
    }

    fn prefix(&self) -> &Path {
        self.resource_dir
            .ancestors()
            .nth(3)
            .unwrap_or(Path::new("/"))
    }

    /// One of LLVM's programs, of this clang's version.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.prefix().join("bin").join(name)
    }

    fn missing_packages(&self) -> Vec<String> {
        let holds = |folder: &Path, start: &str| {
            (entries(folder).iter()).any(|path| file_name(path).starts_with(start))
        };
        let has_libclang = ["lib", "lib64"]
            .iter()
            .any(|folder| holds(&self.prefix().join(folder), "libclang.so"));
        let has_runtime = entries(&self.resource_dir.join("lib"))
            .iter()
            .any(|folder| holds(folder, "libclang_rt.asan"));
        let present = [
            has_libclang,
            has_runtime,
            self.tool("llvm-cov").is_file(),
            self.tool("ld.lld").is_file(),
        ];
        let major = file_name(&self.resource_dir).split('.').next();
        let packages = companion_packages(&format!("-{}", major.unwrap_or_default()));
        let missing = packages.into_iter().zip(present).filter(|(_, has)| !has);
        missing.map(|(package, _)| package).collect()
    }
}

/// Installs whichever of clang, its companions and `further` are missing.
pub fn ensure(further: &[Need]) -> Result<Clang> {
    let clang = Clang::find()?;
    let mut packages = match &clang {
        Some(clang) => clang.missing_packages(),
        None => packages_for(chosen_clang())?,
    };
    let absent = further.iter().filter(|need| which::which(need.0).is_err());
    packages.extend(absent.map(|need| need.1.to_owned()));
    let names = packages.join(" ");
    let clang = if packages.is_empty() {
        clang
    } else if which::which("apt-get").is_ok() {
        install(&packages).with_context(|| format!("cannot install {names}"))?;
        Clang::find()?
    } else {
        // Another system may keep them elsewhere, so only a missing clang stops the run.
        eprintln!("Install these packages, or your system's equivalents: {names}");
        clang
    };
    clang.context("cannot find clang")
}

fn chosen_clang() -> Option<OsString> {
    env::var_os(CLANG_VARIABLE).filter(|name| !name.is_empty())
}

fn clang_number(path: &Path) -> Option<u32> {
    file_name(path).strip_prefix("clang-")?.parse().ok()
}

fn newest_numbered_clang() -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .flat_map(|folder| entries(&folder))
        .filter(|path| clang_number(path).is_some())
        .max_by_key(|path| clang_number(path))
}

/// `version` is empty or such as `-14`.
fn companion_packages(version: &str) -> [String; 4] {
    [
        format!("libclang{version}-dev"),
        format!("libclang-rt{version}-dev"),
        format!("llvm{version}"),
        format!("lld{version}"),
    ]
}

/// All that a machine needs when it lacks the chosen clang.
fn packages_for(chosen: Option<OsString>) -> Result<Vec<String>> {
    let chosen = PathBuf::from(chosen.unwrap_or("clang".into()));
    let version = clang_number(&chosen).map_or(String::new(), |number| format!("-{number}"));
    let package = format!("clang{version}");
    ensure!(
        Path::new("/usr/bin").join(&chosen) == Path::new("/usr/bin").join(&package),
        "{CLANG_VARIABLE} names {}, which is not a program",
        chosen.display()
    );
    Ok([package]
        .into_iter()
        .chain(companion_packages(&version))
        .collect())
}

fn install(packages: &[String]) -> Result<()> {
    let is_root = rustix::process::geteuid().is_root();
    let how = if is_root { "apt-get" } else { "sudo apt-get" };
    eprintln!("Installing with {how}: {}", packages.join(" "));
    let apt_get = |arguments: &[&str]| {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args((!is_root).then_some("env"));
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"]);
        command.args(arguments).stdout(io::stderr());
        command
    };
    // One unrelated source that is out of reach fails the update, but need not fail the install.
    if let Err(error) = shell::run(&mut apt_get(&["update"])) {
        eprintln!("warning: {error:#}");
    }
    shell::run(apt_get(&["install", "--yes", "--no-install-recommends"]).args(packages))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_missing_clang_brings_packages_of_its_version() {
        let packages = |chosen: Option<&str>| packages_for(chosen.map(Into::into));
        assert_eq!(
            packages(None).unwrap().join(" "),
            "clang libclang-dev libclang-rt-dev llvm lld"
        );
        assert_eq!(
            packages(Some("clang-22")).unwrap().join(" "),
            "clang-22 libclang-22-dev libclang-rt-22-dev llvm-22 lld-22"
        );
        assert!(packages(Some("/opt/llvm/bin/clang")).is_err());
    }

    #[test]
    fn only_the_missing_companions_are_named() {
        let prefix = tempfile::tempdir().unwrap();
        for file in ["lib/libclang.so.1", "bin/ld.lld"] {
            let path = prefix.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        let clang = Clang {
            program: prefix.path().join("bin/clang"),
            resource_dir: prefix.path().join("lib/clang/14.0.6"),
        };
        assert_eq!(clang.missing_packages(), ["libclang-rt-14-dev", "llvm-14"]);
    }
}
