//! Takes an old release from deep inside a crate, with the folders below it.

use std::fs;

use anyhow::{Context, Result, bail};

use super::releases::Release;
use crate::bench::libraries::catalogue::Origin;
use crate::bench::{c_files, fresh_folder, work_folder};
use crate::shell;

/// Does nothing if the release is there already.
pub fn fetch(release: &Release) -> Result<()> {
    let library = &release.library;
    let Origin::Crate {
        name,
        version,
        folder,
    } = library.origin
    else {
        bail!("only a crate keeps {} at one version", library.name);
    };
    if library.folder().exists() {
        return Ok(());
    }
    eprintln!("Fetching {}", library.name);
    let download = fresh_folder("download")?;
    let manifest = format!(
        "workspace = {{}}\npackage.name = \"download\"\nlib.path = \"empty.rs\"\n\
         dependencies.{name} = {{ version = \"={version}\", default-features = false }}\n"
    );
    fs::write(download.join("Cargo.toml"), manifest)?;
    shell::capture(shell::cargo("vendor --respect-source-config").current_dir(&download))?;
    fs::create_dir_all(work_folder().join("sources"))?;
    let unpacked = download.join("vendor").join(name).join(folder);
    if let Some(only_source) = release.only_source {
        let mut others = c_files(&unpacked);
        others.retain(|source| shell::file_name(source) != only_source);
        others.into_iter().try_for_each(fs::remove_file)?;
    }
    fs::rename(unpacked, library.folder())
        .with_context(|| format!("cannot take {folder} from {name} {version}"))
}
