//! Lists the global symbols of an object, an archive or a shared library.

use std::collections::BTreeSet;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};

use crate::{Error, IoContext, Result};

/// The global symbols that the file defines, weak and hidden ones included.
pub fn defined_symbols(path: &Path) -> Result<BTreeSet<String>> {
    symbols(path, true)
}

/// The symbols that the file, or any member of it, takes from elsewhere.
pub fn undefined_symbols(path: &Path) -> Result<BTreeSet<String>> {
    symbols(path, false)
}

fn symbols(path: &Path, defined: bool) -> Result<BTreeSet<String>> {
    let bytes = std::fs::read(path).or_input("read", path)?;
    collect(&bytes, defined)
        .map_err(|error| Error::input_at(path, 0, 0, format!("not an object or library: {error}")))
}

fn collect(bytes: &[u8], defined: bool) -> object::Result<BTreeSet<String>> {
    let members = match ArchiveFile::parse(bytes) {
        Ok(archive) => (archive.members())
            .map(|member| member?.data(bytes))
            .collect::<object::Result<_>>()?,
        Err(_) => vec![bytes],
    };
    let mut names = BTreeSet::new();
    for member in members {
        let file = object::File::parse(member)?;
        let table = match file.dynamic_symbol_table() {
            Some(_) => file.dynamic_symbols(),
            None => file.symbols(),
        };
        for symbol in table.filter(|symbol| symbol.is_global() && symbol.is_undefined() != defined)
        {
            names.insert(String::from_utf8_lossy(symbol.name_bytes()?).into_owned());
        }
    }
    Ok(names)
}
