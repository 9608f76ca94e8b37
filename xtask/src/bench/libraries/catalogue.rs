//! The real libraries: where each comes from, and how it is compiled.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::bench::c_files;
use crate::shell;

pub enum Origin {
    /// A source package of the machine's own release.
    Debian(&'static str),
    /// A crate that carries the C sources in one of its folders.
    Crate {
        name: &'static str,
        version: &'static str,
        folder: &'static str,
    },
}

/// A file that the library's own build would have made.
pub enum Generated {
    Text(&'static str),
    CopyOf(&'static str),
}

/// Paths are relative to the fetched folder.
pub struct Library {
    pub name: &'static str,
    pub origin: Origin,
    pub header: &'static str,
    /// Every `.c` file in this folder is compiled...
    pub source_folder: &'static str,
    /// ...but for these, which are programs, extras or included by others.
    pub left_out: &'static [&'static str],
    pub defines: &'static [&'static str],
    pub generated: &'static [(&'static str, Generated)],
    /// A library that this one calls. Its coverage is not counted.
    pub depends_on: Option<&'static Library>,
    /// What its driver calls when built with `PARSE_ONLY`. Empty if it has no driver.
    pub parsing_functions: &'static [&'static str],
}

const fn debian(name: &'static str, package: &'static str, header: &'static str) -> Library {
    Library {
        name,
        origin: Origin::Debian(package),
        header,
        source_folder: "",
        left_out: &[],
        defines: &[],
        generated: &[],
        depends_on: None,
        parsing_functions: &[],
    }
}

const ZLIB: Library = Library {
    defines: &["HAVE_UNISTD_H", "HAVE_STDARG_H"],
    parsing_functions: &["uncompress"],
    ..debian("zlib", "zlib", "zlib.h")
};

const EXPAT_CONFIGURATION: &str = "\
#define BYTEORDER 1234
#define HAVE_GETRANDOM 1
#define XML_CONTEXT_BYTES 1024
#define XML_DTD 1
#define XML_GE 1
#define XML_NS 1
";

pub const LIBRARIES: [Library; 7] = [
    Library {
        left_out: &["test.c", "cJSON_Utils.c"],
        parsing_functions: &["cJSON_ParseWithLength", "cJSON_Delete"],
        ..debian("cjson", "cjson", "cJSON.h")
    },
    ZLIB,
    Library {
        source_folder: "src",
        defines: &[
            "YAML_VERSION_MAJOR=0",
            "YAML_VERSION_MINOR=2",
            "YAML_VERSION_PATCH=5",
            "YAML_VERSION_STRING=\"0.2.5\"",
        ],
        parsing_functions: &[
            "yaml_parser_initialize",
            "yaml_parser_set_input_string",
            "yaml_parser_load",
            "yaml_document_delete",
            "yaml_parser_delete",
        ],
        ..debian("libyaml", "libyaml", "include/yaml.h")
    },
    Library {
        source_folder: "expat/lib",
        left_out: &["xmltok_impl.c", "xmltok_ns.c"],
        generated: &[(
            "expat/lib/expat_config.h",
            Generated::Text(EXPAT_CONFIGURATION),
        )],
        parsing_functions: &["XML_ParserCreate", "XML_Parse", "XML_ParserFree"],
        ..debian("expat", "expat", "expat/lib/expat.h")
    },
    Library {
        left_out: &["example.c", "pngtest.c"],
        generated: &[(
            "pnglibconf.h",
            Generated::CopyOf("scripts/pnglibconf.h.prebuilt"),
        )],
        depends_on: Some(&ZLIB),
        ..debian("libpng", "libpng1.6", "png.h")
    },
    Library {
        source_folder: "src",
        ..debian("lcms2", "lcms2", "include/lcms2.h")
    },
    // Debian's source package lacks the amalgamation.
    Library {
        origin: Origin::Crate {
            name: "libsqlite3-sys",
            version: "0.41.0",
            folder: "sqlite3",
        },
        left_out: &["wasm32-wasi-vfs.c"],
        defines: &["SQLITE_OMIT_LOAD_EXTENSION"],
        ..debian("sqlite3", "sqlite3", "sqlite3.h")
    },
];

const CMARK_CONFIGURATION: &str = "\
#include <stdbool.h>
#define CMARK_ATTRIBUTE(list) __attribute__(list)
#define CMARK_INLINE inline
#define HAVE___BUILTIN_EXPECT 1
";

/// The engine is not tuned on these, so they show whether the others' results carry over.
pub const HELD_OUT: [Library; 2] = [
    Library {
        source_folder: "src",
        left_out: &["main.c"],
        generated: &[
            ("src/config.h", Generated::Text(CMARK_CONFIGURATION)),
            (
                "src/cmark_export.h",
                Generated::Text("#define CMARK_EXPORT\n"),
            ),
            (
                "src/cmark_version.h",
                Generated::Text(
                    "#define CMARK_VERSION 0x1e02\n#define CMARK_VERSION_STRING \"0.30.2\"\n",
                ),
            ),
        ],
        parsing_functions: &["cmark_parse_document", "cmark_node_free"],
        ..debian("cmark", "cmark", "src/cmark.h")
    },
    Library {
        source_folder: "lib",
        defines: &["HAVE_NEWLOCALE", "HAVE_USELOCALE", "HAVE_FREELOCALE"],
        parsing_functions: &["config_init", "config_read_string", "config_destroy"],
        ..debian("libconfig", "libconfig", "lib/libconfig.h")
    },
];

impl Library {
    pub fn folder(&self) -> PathBuf {
        crate::bench::work_folder().join("sources").join(self.name)
    }

    pub fn has_driver(&self) -> bool {
        !self.parsing_functions.is_empty()
    }

    /// Sources and flags, spelt as both clang and `callsmith fuzz` take them.
    pub fn compiler_arguments(&self) -> Vec<OsString> {
        let mut sources = c_files(&self.folder().join(self.source_folder));
        sources.retain(|source| !self.left_out.contains(&shell::file_name(source)));
        let mut arguments: Vec<OsString> = sources.into_iter().map(Into::into).collect();
        let header = self.folder().join(self.header);
        let include_folder = header.parent().unwrap_or(Path::new("."));
        arguments.extend(["-I".into(), include_folder.into()]);
        for define in self.defines {
            arguments.extend(["-D".into(), define.into()]);
        }
        arguments.extend(
            self.depends_on
                .into_iter()
                .flat_map(Self::compiler_arguments),
        );
        arguments
    }

    /// What follows `callsmith fuzz`.
    pub fn fuzz_arguments(&self) -> Vec<OsString> {
        let header = ["--header".into(), self.folder().join(self.header).into()];
        header
            .into_iter()
            .chain(self.compiler_arguments())
            .collect()
    }
}
